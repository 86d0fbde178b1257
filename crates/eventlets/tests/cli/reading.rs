//! Files as people save them, seen through `eventlets filter`.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Folder, Outcome};

fn read(content: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    Folder::new().file("in", content).call(&[&["filter", "", "in"], options].concat(), "")
}

fn clean() -> Vec<Value> {
    vec![json!({"id": "007", "name": "Zoë, \"Z\"", "v": -1.5}), json!({"id": 8, "v": 1200.25})]
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const CSV: &str = "id,name,v\n007,\"Zoë, \"\"Z\"\"\",-1.5\n8,,1200.25\n";
const LINES: &str = "{\"id\":\"007\",\"name\":\"Zoë, \\\"Z\\\"\",\"v\":-1.5}\n{\"id\":8,\"v\":1200.25}\n";
const XML: &str =
    "<e id=\"007\"><name>Zoë, &quot;Z\"</name><v>-1.5</v></e>\n<e id=\"8\"><v>1200.25</v></e>\n";

#[test]
fn every_layout_in_every_encoding_reads_alike() {
    let layouts = [
        CSV.to_owned(),
        "id\tname\tv\n007\tZoë, \"Z\"\t-1.5\n8\t\t1200.25".to_owned(),
        "id;name;v\n007;\"Zoë, \"\"Z\"\"\";-1,5\n8;;1.200,25\n;;\n".to_owned(),
        "sep=|\nid |name| v|\n\n\"007\"| Zoë, \"Z\" |-1.5E+0|\n  \n8||1200.25|\n".to_owned(),
        format!("Export,,\nMade by,someone\n\n{CSV}id,name,v\n"),
        LINES.to_owned(),
        serde_json::to_string(&clean()).unwrap(),
        serde_json::to_string_pretty(&clean()).unwrap(),
        clean().iter().map(|event| format!("{event:#}\n")).collect(),
        XML.to_owned(),
        XML.lines().map(|line| format!("<?xml version=\"1.0\"?>{line}\n")).collect(),
        format!(
            "<?xml version=\"1.0\"?>\n<!-- c -->\n<log xmlns=\"urn:x\">\n{}</log>",
            XML.replace("><", ">\n  <")
        ),
        format!("<log>{}</log>", XML.replace('\n', "")),
        format!("<export>\n<made>today</made>\n<es>\n{XML}</es>\n</export>"),
    ];
    for text in layouts {
        let utf16 = |order: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{text}").encode_utf16().flat_map(order).collect::<Vec<u8>>()
        };
        let mut variants =
            vec![text.clone().into_bytes(), format!("\u{feff}{text}").into_bytes(), gzip(text.as_bytes())];
        variants.extend([utf16(u16::to_le_bytes), gzip(&utf16(u16::to_be_bytes))]);
        variants.extend(["\r\n", "\r"].map(|end| text.replace('\n', end).into_bytes()));
        if !text.starts_with(['{', '[']) {
            variants.push(text.chars().map(|character| character as u8).collect());
        }
        for bytes in variants {
            let outcome = read(&bytes, &[]);
            assert_eq!(
                (outcome.code, outcome.rows()),
                (0, clean()),
                "{:?}\n{}",
                String::from_utf8_lossy(&bytes),
                outcome.stderr
            );
        }
    }
}

#[test]
fn a_bad_record_costs_only_itself() {
    let long = "x".repeat(9 << 20);
    let deep = "[".repeat(200_000);
    for (before, bad, after, cause) in [
        ("{\"n\":1}\n", "{\"n\":", "\n{\"n\":2}", "invalid JSON"),
        ("{\"n\":1}\n", "[1]", "\n{\"n\":2}", "must be a JSON object"),
        ("{\"n\":1}\n", &format!("{{\"a\":{deep}"), "\n{\"n\":2}", "128 levels"),
        ("{\"n\":1}\n", &format!("{{\"a\":\"{long}\"}}"), "\n{\"n\":2}", "limit of 4 MiB"),
        (
            "[{\"n\":1},\n",
            &format!("{{\"a\":\"{long}\",\"b\":{{\"n\":9}}}}"),
            ",{\"n\":2}]",
            "limit of 4 MiB",
        ),
        ("[{\"n\":1},\n", "{\"a\":{\"n\":9},", "\n{\"n\":2}]", "not closed"),
        ("[{\"n\":1},\n", "\"a,{b\"", ",{\"n\":2}]", "must be a JSON object"),
        ("[{\"n\":1},\n", "", "{\"n\":2}", "cut short"),
        ("n,x\n", "9,a,b", "\n1,\n2,", "3 cells"),
        ("n,x\n", "9", "\n1,\n2,", "1 cell,"),
        ("n,x\n", "9,\"open", "\n1,\n2,\"\"", "quote"),
        ("<e n='1'/>\n", "<e><n>9</e>", "\n<f n='2'/>", "</e> closes <n>"),
        ("<es><e n='1'/>\n", "<e><n>9</n>", "\n<e><n>2</n></e>\n</es>", "not closed"),
        ("<es><e n='1'/>\n", &format!("<e><a>{long}</a><b n='9'/></e>"), "<e n='2'/></es>", "limit of 4 MiB"),
        (
            "<!DOCTYPE es [<!ENTITY x SYSTEM 'in'>]><es><e n='1'/>\n",
            "<e><n>&x;</n></e>",
            "<e n='2'/></es>",
            "&x;",
        ),
    ] {
        let outcome = read([before, bad, after].concat(), &[])
            .exits(1)
            .says("in:2")
            .says(cause)
            .says(", 1 dead letter");
        assert_eq!(outcome.column("n"), json!([1, 2]), "{cause}");
    }
    let packed = gzip(crate::support::numbered(20_000).as_bytes());
    assert!(
        read(&packed[..packed.len() / 2], &[]).exits(1).says("cannot be read past here").rows().len() > 5000
    );
    read(b"name\nZo\xc3\xab\nZo\xeb\n", &[]).exits(1).says("in:3:3").says("--encoding");
}

#[test]
fn what_is_ambiguous_is_said_and_an_option_settles_it() {
    let headless = "1163438041250 20 21,21\n1163438041468 10 20,07\n";
    read(headless, &[]).exits(2).says("--columns");
    assert_eq!(
        read(headless, &["--columns", "time,node"]).exits(0).says("--decimal point").rows()[1],
        json!({"time": 1163438041468u64, "node": 10, "c3": 20.07})
    );

    let grouped = "id,v\n1.50,\"1,234\"\n2,(5)\n";
    assert_eq!(
        read(grouped, &[]).says("in:2: `v` is \"1,234\"").says("--number").column("v"),
        json!(["1,234", "(5)"])
    );
    let settled = read(grouped, &["--number", "v", "--text", "id"]).without_warnings();
    assert_eq!(settled.rows(), [json!({"id": "1.50", "v": 1234}), json!({"id": "2", "v": -5})]);

    assert_eq!(read("a;b\n1,5;1.234\n", &[]).says("--decimal").column("b"), json!(["1.234"]));
    assert_eq!(
        read("a;b\n1,5;1.234\n", &["--decimal", "comma"]).without_warnings().column("b"),
        json!([1234])
    );
    assert_eq!(
        read(b"a\n\xcc\xe8\xf0\n", &["--encoding", "windows-1251"]).without_warnings().column("a"),
        json!(["Мир"])
    );
    read("a,b\n1,2\n3,4\n5,n/a\n", &[]).exits(0).says("in:4: `b` is \"n/a\"");
    read("a,b\n1,2,5\n3,4,5\n", &[]).exits(2).says("need quotes");
    read(b"PK\x03\x04", &[]).exits(2).says("save the sheet as CSV");
    read("", &[]).exits(0).says("no events");
}

#[test]
fn cloud_events_and_types() {
    let event = json!({"specversion": "1.0", "type": "Reading", "id": "e1", "source": "/s", "data": {"temp": 9, "id": 7}});
    let folder = Folder::new();
    let filter = "type = 'Reading' AND temp = 9 AND data.temp = 9 AND id = 'e1' AND data.id = 7";
    assert_eq!(
        folder.call(&["filter", filter], event.to_string()).says("`data.id`").rows(),
        std::slice::from_ref(&event)
    );
    assert_eq!(folder.call(&["filter", filter], json!([event, event]).to_string()).rows().len(), 2);
    assert_eq!(read("kind,type\nA,x\n", &["--type", "kind"]).column("type"), json!(["A"]));
    assert_eq!(
        read("<log><A n='1'/><B n='2'/></log>", &["--type", "#element"]).column("type"),
        json!(["A", "B"])
    );
}

#[test]
fn xpath_sees_each_event_as_a_document() {
    let document = "<r xmlns:g='urn:g'><group><e><g:v>1</g:v></e></group><group><e><g:v>2</g:v></e><other n='3'/></group></r>";
    let outcome = Folder::new()
        .call(&["filter", "--xml-event", "e", "--", "/e/v[. > 1 and namespace-uri() = 'urn:g']"], document);
    assert_eq!(outcome.without_warnings().rows(), [json!({"v": 2})]);
    Folder::new().call(&["filter", "/e["], "").exits(2).says("filter:1:4");
}

#[test]
fn a_title_as_wide_as_the_table_is_not_its_header() {
    for title in ["Site,Berlin\n", "# made by,export\n", "Site,Berlin\nUnit,C\n\n"] {
        let outcome = read(format!("{title}time,v\n1,2\n3,4\n"), &[]).exits(0).says("skipped");
        assert_eq!(outcome.column("v"), json!([2, 4]), "{title}");
    }
    read("Site,Berlin\nid,v\n1,2\n3,4\n", &[]).says("--skip-rows 1");
    assert_eq!(read("full name\nAda Byron\n", &[]).column("full name"), json!(["Ada Byron"]));
}

#[test]
fn likely_mistakes_get_a_hint() {
    read("temp\n1\n", &["--text", "tmep"]).says("no field `tmep` (--text); did you mean `temp`?");
    read("<r><row n='1'/></r>", &["--xml-event", "rows"]).says("did you mean `row`?");
    read(r#"{"events":[{"n":1},{"n":2}]}"#, &[]).says("jq .events");
    read("a,b\n1,\"x\n2,y\"\n3,z\n", &[]).says("in:2: `b` is quoted over lines that look like rows");
    Folder::new().call(&["filter", "ok = TRUE"], "ok\ntrue\n").says("write ok = 'true'");
    let folder = Folder::with_class("");
    folder.run("run app.js --dead-letters app.js", "{}").exits(2).says("would overwrite");
    for _ in 0..2 {
        folder.run("run app.js --dead-letters dead", "{}\n{").exits(1);
    }
}

#[test]
fn a_cut_row_is_no_event_and_a_value_like_the_header_is_one() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(b"id,amount\na,1\nb,2\nc,3456\n").unwrap();
    let packed = encoder.finish().unwrap();
    let end = packed.windows(4).position(|bytes| bytes == b"c,34").unwrap() + 4;
    let outcome = read(&packed[..end], &[]).exits(1).says("cannot be read past here");
    assert_eq!(outcome.column("amount"), json!([1, 2]));
    assert_eq!(read("state\nopen\nstate\nshut\n", &[]).column("state"), json!(["open", "state", "shut"]));
}

#[test]
fn a_phone_number_is_text_and_a_misspelt_time_of_day_is_named() {
    assert_eq!(read("a,b\n+4917012345,+5\n", &["--header"]).rows(), [json!({ "a": "+4917012345", "b": 5 })]);
    let rows = "day,clock,v\n2026-01-01,10:00:00,1\n";
    let folder = Folder::with_class("onEvent(e, ctx) { ctx.publish('R'); }");
    assert_eq!(
        folder.run("run app.js --time day+clock", rows).column("time"),
        json!(["2026-01-01T10:00:00.000Z"])
    );
    folder.run("run app.js --time day+clok", rows).exits(2).says("no field `day+clok`");
}

#[test]
fn an_xpath_that_would_never_end_does_not_match() {
    let event = format!("<e>{}</e>", format!("<a>{}</a>", "x".repeat(10_000)).repeat(100));
    let matches = |depth| {
        let path = format!("{}/e != ''{}", "//a[".repeat(depth), "]".repeat(depth));
        Folder::new().call(&["filter", &path, "--xml-event", "e"], &event).exits(0).rows().len()
    };
    assert_eq!([matches(1), matches(30)], [1, 0]);
}
