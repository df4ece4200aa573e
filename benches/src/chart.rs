//! A bar chart, as an SVG.

pub struct Group {
    pub title: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub value: f64,
    pub label: String,
    pub is_ours: bool,
}

pub fn draw(title: &str, groups: &[Group]) -> String {
    const LEFT: f64 = 215.0;
    let bars = groups.iter().flat_map(|group| &group.bars);
    let scale = 380.0 / bars.map(|bar| bar.value).fold(0.0, f64::max);
    let (mut marks, mut top) = (String::new(), 42);
    for Group { title, bars } in groups {
        let (x, y) = (LEFT - 10.0, top + 4 + 17 * bars.len() / 2);
        marks += &format!("<text x='{x}' y='{y}' text-anchor='end'>{title}</text>\n");
        for Bar { value, label, is_ours } in bars {
            let (width, colour) = (value * scale, if *is_ours { "#1a7f4b" } else { "#a5abb3" });
            let (x, y) = (LEFT + width + 6.0, top + 12);
            marks += &format!(
                "<rect x='{LEFT}' y='{top}' width='{width:.0}' height='15' fill='{colour}'/>\n\
                 <text x='{x:.0}' y='{y}'>{label}</text>\n"
            );
            top += 17;
        }
        top += 10;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{top}' font-family='sans-serif' font-size='13'>\n\
         <rect width='760' height='{top}' fill='#fff'/>\n\
         <text x='12' y='24' font-weight='bold'>{title}</text>\n{marks}</svg>\n"
    )
}
