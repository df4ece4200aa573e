//! A bar chart of the main scenarios.

pub struct Row {
    pub title: String,
    /// Through the slowest of our interfaces.
    pub ours: f64,
    pub theirs: f64,
    pub peer: String,
}

pub fn draw(rows: &[Row]) -> String {
    const LEFT: f64 = 215.0;
    let scale = 380.0 / rows.iter().map(|row| row.theirs.max(row.ours)).fold(0.0, f64::max);
    let height = 50 + 44 * rows.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='760' height='{height}' fill='#fff'/>\n\
         <text x='12' y='24' font-weight='bold'>Time for a call on one thread: our slowest interface, and the fastest peer</text>\n"
    );
    for (place, row) in rows.iter().enumerate() {
        let top = 42 + 44 * place;
        svg += &format!(
            "<text x='{}' y='{}' text-anchor='end'>{}</text>\n",
            LEFT - 10.0,
            top + 21,
            row.title
        );
        for (y, nanos, colour, name) in
            [(top, row.ours, "#1a7f4b", ""), (top + 17, row.theirs, "#a5abb3", &row.peer)]
        {
            let width = nanos * scale;
            svg += &format!(
                "<rect x='{LEFT}' y='{y}' width='{width:.0}' height='15' fill='{colour}'/>\n"
            );
            svg += &format!(
                "<text x='{:.0}' y='{}'>{nanos:.1} ns {name}</text>\n",
                LEFT + width + 6.0,
                y + 12
            );
        }
    }
    svg + "</svg>\n"
}
