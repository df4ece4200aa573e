//! What one connection sees of its own requests.

use super::Rule;
use super::trial::{ROUND, Trial, Verdict, apply, change, count, entry, missing, same, swap};
use crate::store::Edit::{Add, Delete, Set};
use crate::store::{Action, Entry, Swap};

pub(super) const RULES: &[Rule] = &[
    ("a store describes itself and keeps its identity", names),
    ("a read creates nothing", reads),
    ("a batch adds, sets and deletes", edits),
    ("a batch of another generation changes nothing", stale_batch),
    ("a swap needs the current version", stale_swap),
    ("only a new generation clears the counts", generations),
    ("large numbers stay exact", numbers),
    ("any field name and record is kept as it is", text),
    ("ids are compared and listed literally", ids),
    ("a round is answered in order", rounds),
    ("entries with counts or a record are listed", listing),
];

fn names(trial: &mut Trial) -> Verdict {
    let store = &trial.store;
    ensure!(!store.describe().trim().is_empty(), "`describe` is blank");
    ensure!(store.identity() == store.identity(), "`identity` changes");
    Ok(())
}

fn reads(trial: &mut Trial) -> Verdict {
    trial.expect("a", Action::Read, &missing())?;
    trial.expect_listed("", &[])
}

fn edits(trial: &mut Trial) -> Verdict {
    let first = apply(0, &[("a", Add(2)), ("b", Set(7)), ("c", Delete), ("d", Add(1))]);
    trial.expect("a", first, &entry(0, 0, &[("a", 2), ("b", 7), ("d", 1)]))?;
    let second = apply(0, &[("a", Add(3)), ("b", Set(4)), ("c", Add(-1))]);
    let expected = entry(0, 0, &[("a", 5), ("b", 4), ("c", -1), ("d", 1)]);
    trial.expect("a", second, &expected)?;
    let third = apply(0, &[("a", Delete), ("b", Set(0)), ("c", Add(1))]);
    let expected = entry(0, 0, &[("b", 0), ("c", 0), ("d", 1)]);
    trial.expect("a", third, &expected)?;
    trial.peer()?.expect("a", Action::Read, &expected)
}

fn stale_batch(trial: &mut Trial) -> Verdict {
    trial.expect("a", count(5), &missing())?;
    trial.expect_listed("", &[])?;
    trial.send("a", swap(0, 1, 5))?;
    let counted = entry(1, 5, &[("n", 1)]);
    trial.expect("a", count(5), &counted)?;
    for generation in [0, 1, 4, 6] {
        let stale = apply(generation, &[("n", Delete), ("m", Set(1))]);
        trial.expect("a", stale, &counted)?;
    }
    Ok(())
}

fn stale_swap(trial: &mut Trial) -> Verdict {
    trial.expect("a", swap(3, 4, 1), &missing())?;
    trial.expect_listed("", &[])?;
    trial.expect("a", swap(0, 8, 1), &entry(8, 1, &[]))?;
    trial.send("a", count(1))?;
    for expected in [0, 1, 7, 9] {
        trial.expect("a", swap(expected, 20, 2), &entry(8, 1, &[("n", 1)]))?;
    }
    // Tokens have no order, so a lower one is as good as any.
    trial.expect("a", swap(8, 2, 2), &entry(2, 2, &[]))
}

fn generations(trial: &mut Trial) -> Verdict {
    trial.send("a", count(0))?;
    trial.expect("a", swap(0, 1, 0), &entry(1, 0, &[("n", 1)]))?;
    trial.expect("a", swap(1, 2, 9), &entry(2, 9, &[]))?;
    trial.send("a", count(9))?;
    trial.expect("a", swap(2, 3, 9), &entry(3, 9, &[("n", 1)]))?;
    trial.expect("a", swap(3, 4, 7), &entry(4, 7, &[]))?;
    trial.send("b", count(0))?;
    trial.expect("b", swap(0, 1, 1), &entry(1, 1, &[]))
}

fn numbers(trial: &mut Trial) -> Verdict {
    let (token, most) = ((1 << 48) - 1, 1 << 53);
    let (version, generation) = (token, token - 2);
    let created = entry(version, generation, &[]);
    trial.expect("a", swap(0, version, generation), &created)?;
    trial.expect("a", swap(version - 1, 1, 1), &created)?;
    trial.expect("a", count(generation - 1), &created)?;
    let start = [("a", Set(most - 2)), ("b", Add(2 - most)), ("c", Set(i32::MAX.into()))];
    trial.send("a", apply(generation, &start))?;
    let step = apply(generation, &[("a", Add(1)), ("b", Add(-1)), ("c", Add(1))]);
    let counts = [("a", most - 1), ("b", 1 - most), ("c", 1 << 31)];
    trial.expect("a", step, &entry(version, generation, &counts))
}

fn text(trial: &mut Trial) -> Verdict {
    let printable: String = (' '..='~').collect();
    let records = [&printable, "$version", " padded ", "007", "null", "{\"a\":1}"];
    // Names that a store may well use for its own data.
    let own = "version generation record counts expires now id _id v g r _ 0 00 1e3 __proto__";
    let mut fields: Vec<_> = own.split(' ').map(String::from).collect();
    fields.extend((0..48).map(|n| format!("{n:z>40}")));
    let edits: Vec<_> = fields.iter().map(|field| (&**field, Add(3))).collect();
    let counts: Vec<_> = fields.iter().map(|field| (&**field, 3)).collect();
    trial.expect("a", apply(0, &edits), &entry(0, 0, &counts))?;
    for (version, record) in (1..).zip(records.map(String::from)) {
        let expected = Entry { record: record.clone(), ..entry(version, 0, &counts) };
        let base = change(version - 1, version, 0);
        trial.expect("a", Action::Swap(Swap { record, ..base }), &expected)?;
    }
    Ok(())
}

fn ids(trial: &mut Trial) -> Verdict {
    // Random, because an index may compress a long id to make it fit.
    let mut random = fastrand::Rng::with_seed(1);
    let length = 1499 - trial.prefix.len();
    let long: String = (0..length).map(|_| random.alphanumeric()).collect();
    let (long_a, long_b) = (long.clone() + "a", long + "b");
    let mut names = vec!["a", "A", "a ", "a b", "'; DROP TABLE t; --", &long_a, &long_b];
    names.extend(
        r#"ab a% a_ a* a? a. a.b a[b] a\ a\b a\E a( a|b a+ a^ a$ $a {a} {} "a" a,b"#.split(' '),
    );
    names.extend(["a:b#c", "\u{e9}", "e\u{301}", "e", "支付", "🔌", "🔥", "a\u{10ffff}b"]);
    let writes = names.iter().zip(1..).map(|(name, n)| (name, swap(0, n, n)));
    trial.round(writes)?;
    for (name, n) in names.iter().zip(1..) {
        trial.expect(name, count(n), &entry(n, n, &[("n", 1)]))?;
        let mut under = names.clone();
        under.retain(|other| other.starts_with(name));
        trial.expect_listed(name, &under)?;
    }
    Ok(())
}

fn rounds(trial: &mut Trial) -> Verdict {
    trial.round(Vec::<(String, Action)>::new())?;
    // 101 shares no factor with the length, so this is every number, out of order.
    let numbers = || (0..ROUND as i64).map(|n| n * 101 % ROUND as i64 + 1);
    let existing = numbers().filter(|n| n % 2 == 0);
    trial.round(existing.map(|n| (n, swap(0, n, n))))?;
    let case = |n| match n % 10 {
        0 => (Action::Read, entry(n, n, &[])),
        1 => (Action::Read, missing()),
        2 => (apply(n, &[("n", Add(n))]), entry(n, n, &[("n", n)])),
        3 => (apply(0, &[("n", Set(n))]), entry(0, 0, &[("n", n)])),
        4 => (swap(n, n + 1, 1), entry(n + 1, 1, &[])),
        5 => (swap(0, n, 1), entry(n, 1, &[])),
        6 => (count(0), entry(n, n, &[])),
        7 => (count(n), missing()),
        8 => (swap(0, 1, 1), entry(n, n, &[])),
        _ => (swap(n, 1, 1), missing()),
    };
    let replies = trial.round(numbers().map(|n| (n, case(n).0)))?;
    let stored = trial.round(numbers().map(|n| (n, Action::Read)))?;
    for ((n, reply), stored) in numbers().zip(replies).zip(stored) {
        let (action, expected) = case(n);
        same(&format!("the reply to {action:?}"), reply, &expected)?;
        same(&format!("a read after {action:?}"), stored, &expected)?;
    }
    Ok(())
}

fn listing(trial: &mut Trial) -> Verdict {
    let delete = || apply(0, &[("n", Delete)]);
    trial.round([("counts", count(0)), ("record", swap(0, 1, 1))])?;
    trial.round([("emptied", count(0)), ("empty", delete())])?;
    trial.send("emptied", delete())?;
    trial.expect_listed("", &["counts", "record"])?;
    trial.expect_listed("ounts", &[])?;
    // More than the first page of most servers.
    let many: Vec<_> = (0..5 * ROUND).map(|n| format!("many:{n}")).collect();
    for names in many.chunks(ROUND) {
        trial.round(names.iter().map(|name| (name, count(0))))?;
    }
    trial.expect_listed("many:", &Vec::from_iter(many.iter().map(String::as_str)))
}
