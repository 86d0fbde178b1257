use eventlets_connect::Recorded;

use crate::{call, lookup};

#[test]
fn requests_match_as_values() {
    let recorded = Recorded::parse(concat!(
        "\u{feff}",
        r#"{"service":"s","request":{"b":[150,"\u0041"], "a":9007199254740993},"reply": { "n": 1.10 }}"#,
        "\r\n\r\n",
        r#"{"service":"s","reply":null}"#,
    ))
    .unwrap();
    let reply = |request| recorded.answer(&call("s", request)).unwrap().unwrap();
    assert_eq!(reply(r#"{"a":9007199254740993,"b":[1.5e2,"A"]}"#), r#"{"n":1.10}"#);
    assert_eq!(reply(r#"{"a":9007199254740992,"b":[150,"A"]}"#), "null");
    assert_eq!(reply(&("[".repeat(5000) + &"]".repeat(5000))), "null");
    assert_eq!(recorded.answer(&call("other", "1")), None);
    assert_eq!(recorded.answer(&lookup("s", "1")), None);
}

#[test]
fn written_lines_answer_in_order_and_the_last_repeats() {
    let answers = [Ok(r#"{"a":1}"#.to_owned()), Err("it\n\"broke\"".to_owned()), Ok("null".to_owned())];
    for question in [call("s", "null"), lookup("t", "0\"7")] {
        let text: String = answers.iter().map(|answer| Recorded::line(&question, answer)).collect();
        let recorded = Recorded::parse(&text).unwrap();
        for turn in [0, 1, 2, 2] {
            assert_eq!(recorded.answer(&question).as_ref(), Some(&answers[turn]));
        }
    }
}

#[test]
fn a_key_may_be_a_number() {
    let recorded = Recorded::parse(r#"{"table":"t","key":42.0,"row":{}}"#).unwrap();
    assert_eq!(recorded.answer(&lookup("t", "42")), Some(Ok("{}".to_owned())));
}

#[test]
fn a_wrong_line_is_named() {
    for (line, part) in [
        ("[]", "not a JSON object"),
        ("{}", r#""service" or "table""#),
        (r#"{"service":"s","requst":1,"reply":1}"#, "requst"),
        (r#"{"service":"s"}"#, r#"either "reply" or "error""#),
        (r#"{"table":"t","row":null}"#, r#"needs "key""#),
        (r#"{"table":"t","key":"k","row":5}"#, "an object or null"),
    ] {
        let (number, cause) = Recorded::parse(&format!("\n{line}")).unwrap_err();
        assert!(number == 2 && cause.contains(part), "{line}: {cause}");
    }
}
