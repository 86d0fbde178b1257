use eventlets_model::{Block, Typing, json};

use crate::Filter;

const EVENT: &str = r#"{"kg":7,"price":2.5,"name":"Zoë","ok":true,"none":null,"big":18446744073709551615,
    "id":9007199254740993,"pos":{"lat":1,"in":{"x":2}},"flat.name":3,"odd name":4,"list":[1]}"#;

/// The selector's three-valued result.
fn truth(selector: &str) -> Option<bool> {
    let mut block = Block::default();
    json::decode(EVENT, &Typing::default(), &mut block).unwrap();
    let holds = |text: &str| Filter::parse(text).unwrap().matches(block.event(0));
    [true, false]
        .into_iter()
        .zip([holds(selector), holds(&format!("NOT ({selector})"))])
        .find(|r| r.1)
        .map(|r| r.0)
}

#[test]
fn follows_the_specification() {
    let yes = [
        "kg / 2 = 3",
        "-kg / 2 = -3",
        "kg / 2.0 = 3.5",
        "NOT kg = 8",
        "kg = 07 AND kg = 0x7L AND price = 2.5f AND kg = 7D",
        "9223372036854775807 + kg > 0",
        "kg NOT BETWEEN 9 AND 1",
        "none IS NULL AND list IS NOT NULL",
        "name LIKE 'Z%_' AND name NOT LIKE '%o' AND name LIKE '%%ë'",
        "kg > 1 = ok",
        "missing = 1 OR ok",
    ];
    let no =
        ["kg <> '7'", "name > 'A'", "ok <> 1", "kg BETWEEN 9 AND 1", "list = 1", "missing = 1 AND NOT ok"];
    let unknown = ["missing = missing", "none <> 1", "kg / 0 = 1", "name + 1 = 1", "kg", "kg IN ('7')"];
    for (selectors, want) in [(&yes[..], Some(true)), (&no[..], Some(false)), (&unknown[..], None)] {
        for selector in selectors {
            assert_eq!(truth(selector), want, "{selector}");
        }
    }
}

#[test]
fn accepts_the_extensions() {
    for selector in [
        "kg == 7 && (kg != 7 || ok)",
        "pos.lat = 1 AND pos.in.x = 2 AND flat.name = 3",
        "`odd name` = 4 AND `pos`.`lat` = 1 AND `flat.name` = 3",
        "big = 18446744073709551615 AND big <> 18446744073709551614",
        "id <> 9007199254740992",
    ] {
        assert_eq!(truth(selector), Some(true), "{selector}");
    }
}

#[test]
fn errors_point_at_the_cause() {
    for (selector, offset, cause) in [
        ("kg > ", 5, "the filter ends"),
        ("name = \"x\"", 7, "single quotes"),
        ("name = 'x", 7, "not closed"),
        ("kg + 1", 0, "expected a condition"),
        ("ok AND 'x'", 7, "expected a condition"),
        ("kg + TRUE > 1", 5, "expected a number"),
        ("1 < kg < 9", 7, "BETWEEN"),
        ("kg IN (1, 2)", 7, "x = 1 OR x = 2"),
        ("kg = NULL", 5, "IS NULL"),
        ("like = 1", 0, "reserved word"),
        ("count(/a) > 1", 0, "XPath"),
        ("zip = 089", 6, "not a number"),
    ] {
        let error = Filter::parse(selector).unwrap_err();
        assert!(error.offset == offset && error.message.contains(cause), "{selector}: {error:?}");
    }
}

#[test]
fn nesting_is_bounded_and_length_is_not() {
    for unit in ["(", "NOT ", "-", "1 + ", "ok = "] {
        assert!(Filter::parse(&format!("{}kg", unit.repeat(100_000))).unwrap_err().message.contains("limit"));
    }
    assert_eq!(truth(&format!("{}ok", "kg + 1 = 0 OR ".repeat(10_000))), Some(true));
}

#[test]
fn ordering_text_is_doubted() {
    assert_eq!(Filter::parse("day > '2020'").unwrap().doubts()[0].offset, 6);
}

#[test]
fn knows_which_types_can_pass() {
    let filter =
        Filter::parse("(type IN ('A', 'B') OR type LIKE 'C%') AND NOT (x > 1) AND type <> 'B'").unwrap();
    assert_eq!(["A", "B", "Cx", "D"].map(|name| filter.may_accept_type(name)), [true, false, true, false]);
    assert!(Filter::parse("x IS NOT NULL").unwrap().may_accept_type("A"));
    assert_eq!(Filter::parse("type = 'A' OR 'B' = type").unwrap().named_types(), ["A", "B"]);
}

#[test]
fn no_text_panics() {
    let pieces = [
        "a", "é", "1", ".", "'", "`", "(", ")", "-", "=", "<", " ", "0x", "e", "NOT ", " IN ", " LIKE ", "/",
        "[", "]", "::", "@", "*", "|", ",",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut block = Block::default();
    let options = eventlets_model::xml::Options { tree: true, ..Default::default() };
    eventlets_model::xml::decode("<a e='1'><a>1</a></a>", &Typing::default(), &options, &mut block).unwrap();
    let mut parsed = 0;
    for _ in 0..50_000 {
        let text: String = (0..rng.usize(1..8)).map(|_| rng.choice(pieces).unwrap()).collect();
        match Filter::parse(&text) {
            Ok(filter) => parsed += 1 + usize::from(filter.matches(block.event(0))),
            Err(error) => assert!(text.is_char_boundary(error.offset), "{text}"),
        }
    }
    assert!(parsed > 100);
}
