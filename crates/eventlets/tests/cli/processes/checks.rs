//! What `check` says of a model.

use super::streams::{stoppable, task};
use super::{app, event, model, scope};
use crate::support::Folder;

#[test]
fn doubts_are_named_by_element() {
    for (elements, chains, said) in [
        (
            task(""),
            "s>t>e",
            "p.bpmn:2:1: the service task t is a stream task that some path never stops: it has no stop signal",
        ),
        (
            stoppable(""),
            "s>p>t>e p>x>g[a] x>e2[b]",
            "the service task t is a stream task that some path never stops: its stop signal is not thrown",
        ),
        (stoppable(""), "s>t>g>e", "some path never stops"),
        (stoppable("") + &event("beside t", "w", "when:warm"), "s>t>e w>g", "some path never stops"),
        (
            event("Throw", "g", "signal:Halt"),
            "s>g>e",
            "the intermediate throw event 'Halt' (g) throws the signal `Halt`, which nothing catches",
        ),
        (
            task(r#"timeout="1h""#).replace("external=\"true\"", ""),
            "s>t>e",
            "the stream r takes `type = 'R'`, which nothing advertises",
        ),
        (String::new(), "s>x>a[a]>p>e x>b[b]>p", "the parallel gateway p can deadlock"),
        (String::new(), "s>i>a[a]>p>e i>b[b]>p", "the parallel gateway p can deadlock"),
        (
            event("on a", "b", "Duration:1h"),
            "s>p1>a>p>e p1>c>p b>e",
            "the parallel gateway p can deadlock: on some path it waits for a token from the task a",
        ),
        (
            format!(r#"<subProcess id="in">{}</subProcess>"#, scope("", "s2>p>a>x>p[a] x>e2[b]")),
            "s>in>e",
            "the parallel gateway p can deadlock",
        ),
        (String::new(), "s>x>a x>b[b]", "has a flow without a condition before others"),
        (
            task("") + &event("on t", "b", "signal:G") + &event("Throw", "g", "signal:G"),
            "s>p>t p>g b>e",
            "of every process instance",
        ),
        (
            r#"<receiveTask id="a" messageRef="m"/>"#.to_owned(),
            "s>a",
            "refers to the message m, which the file lacks",
        ),
        (String::new(), "s>e a>e", "the task a is never reached"),
        (r#"<serviceTask id="a"/>"#.to_owned(), "s>a", "names no service"),
    ] {
        app(&elements, chains).run("check app", "").exits(0).says(said);
    }
}

#[test]
fn sound_models_get_no_warning() {
    let wide: String = (0..40).map(|n| format!("p1>x{n}>a{n}[a]>xx{n}>p2 x{n}>xx{n}[b] ")).collect();
    for (elements, chains) in [
        (stoppable(""), "s>p>t>p2>e p>x>a[a]>g>p2 x>g[b]"),
        (stoppable(""), "s>x>p>t>p2>x2>x[again] p>g>p2 x2>e[done]"),
        (task("") + &event("on t", "b", "Duration:1h"), "s>t b>e"),
        (task("") + &event("end", "e", "terminate"), "s>p>t p>u>e"),
        (String::new(), "s>i>a[a]>i2>e i>b[b]>i2"),
        (String::new(), &format!("s>p1 {wide}p2>e")),
    ] {
        app(&elements, chains).run("check app", "").without_warnings();
    }
}

#[test]
fn what_cannot_be_executed_is_refused_by_element() {
    for (elements, said) in [
        (r#"<callActivity id="a"/>"#, "the call activity a cannot be executed"),
        (r#"<complexGateway id="a"/>"#, "the complex gateway a cannot be executed"),
        (r#"<transaction id="a"/>"#, "the transaction a cannot be executed"),
        (r#"<task id="a"><multiInstanceLoopCharacteristics/></task>"#, "multiple instances"),
        (r#"<scriptTask id="a" scriptFormat="groovy"><script>x</script></scriptTask>"#, "is in groovy"),
        ("<scriptTask id=\"a\"><script>\nlet let</script></scriptTask>", "p.bpmn:3:"),
        (r#"<task id="a"/><task id="a"/>"#, "has the id of an earlier element"),
        (
            r#"<task id="a"/><sequenceFlow id="f" sourceRef="a" targetRef="z"/>"#,
            "the sequence flow f cannot be executed",
        ),
        (
            r#"<serviceTask id="a"><extensionElements><ev:call servce="x"/></extensionElements></serviceTask>"#,
            "did you mean `service`?",
        ),
        (
            r#"<serviceTask id="a"><extensionElements><ev:call service="x"/></extensionElements></serviceTask>"#,
            "has no [services.x]",
        ),
        (
            r#"<serviceTask id="a"><extensionElements><ev:streamTask/></extensionElements></serviceTask>"#,
            "needs an input stream",
        ),
        (&task(r#"eventlet="Nobody""#), "names the eventlet `Nobody`, which the app lacks"),
        (&event("Catch", "a", "Duration:soon"), "`soon` is not a duration"),
        (&event("Catch", "a", "when:a +"), "cannot read the condition `a +`"),
        (&event("Catch", "a", "error:E"), "it must wait for a message"),
    ] {
        app(elements, "s>a>e").run("check app", "").exits(2).says(said);
    }
}

#[test]
fn files_in_other_encodings_are_read_and_broken_ones_are_placed() {
    let text = model(r#"<task id="a" name="Prüfen"/>"#, "s>e a>e");
    let latin: Vec<u8> =
        format!("<?xml version='1.0' encoding='ISO-8859-1'?>{text}").chars().map(|c| c as u8).collect();
    let wide: Vec<u8> = format!("\u{feff}<?xml version=\"1.0\" encoding=\"UTF-16\"?>{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [latin, wide, format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes()] {
        let folder = Folder::new().file("p.bpmn", bytes);
        folder.run("check p.bpmn", "").exits(0).says("'Prüfen'");
        let converted = folder.run("convert p.bpmn --to bpmn", "").exits(0).stdout;
        assert!(
            converted.contains("Prüfen") && converted.lines().next().unwrap().contains("UTF-8"),
            "{converted}"
        );
    }
    for (text, said) in [
        ("<a>\n<b></a>", "p.bpmn:2:"),
        ("<html/>", "not BPMN 2.0"),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]><a/>", "DOCTYPE"),
        (&"<a>".repeat(200_000), "nest deeper than the limit"),
    ] {
        Folder::new().file("p.bpmn", text).run("check p.bpmn", "").exits(2).says(said);
    }
}
