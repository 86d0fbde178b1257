use eventlets_model::{Block, Typing, xml};

use super::XPath;

const EVENT: &str = "<e id='007' xml:lang='en-GB' xmlns:g='urn:geo'><type>A</type><n>1</n><n>2</n><n>3.5</n>\
    <g:pos g:unit='deg'><lat>4</lat><!--c--></g:pos><div>a <b>bé</b>  c</div><?pi data?></e>";

fn evaluate(text: &str) -> String {
    let mut block = Block::default();
    let options = xml::Options {
        tree: true,
        namespaces: vec![(String::new(), "urn:outer".into())],
        element_field: None,
    };
    xml::decode(EVENT, &Typing::default(), &options, &mut block).unwrap();
    XPath::parse(text).unwrap().string(block.event(0).tree().unwrap()).into_owned()
}

fn check(cases: &[(&str, &str)]) {
    for (text, want) in cases {
        assert_eq!(evaluate(text), *want, "{text}");
    }
}

#[test]
fn paths_and_axes() {
    check(&[
        ("/e/@id", "007"),
        ("/e/n[2]", "2"),
        ("/e/n[last()]", "3.5"),
        ("/e/n[. > 1][1]", "2"),
        ("//lat/../@unit", "deg"),
        ("/e/div", "a bé  c"),
        ("/e/div/text()[2]", "  c"),
        ("//comment()", "c"),
        ("/e/processing-instruction('pi')", "data"),
        ("/e/n[3]/preceding-sibling::*[1]", "2"),
        ("/e/type/following-sibling::n[2]", "2"),
        ("name(//lat/ancestor::*[1])", "g:pos"),
        ("name((//lat/ancestor::*)[1])", "e"),
        ("count(//lat/preceding::*)", "4"),
        ("count(//lat/following::*)", "2"),
        ("count(/e/@* | /e/n | //n)", "5"),
        ("count(/e/@id/following-sibling::node())", "0"),
        ("count(/)", "1"),
    ]);
}

#[test]
fn namespaces() {
    check(&[
        ("/e/pos/lat", "4"),
        ("/e/g:pos/lat", "4"),
        ("count(/e/h:pos | /e/os)", "0"),
        ("local-name(/e/g:*)", "pos"),
        ("namespace-uri(//pos)", "urn:geo"),
        ("namespace-uri(//lat)", "urn:outer"),
        ("namespace-uri(/e/@id)", ""),
        ("//lat/namespace::g", "urn:geo"),
    ]);
}

#[test]
fn comparisons_and_arithmetic() {
    check(&[
        ("/e/n = 2 and /e/n != 2 and 3 < /e/n", "true"),
        ("/e/@id = 7 and /e/@id != '7'", "true"),
        ("/e/missing != 1 or /e/missing = ''", "false"),
        ("/e/missing = false()", "true"),
        ("/e/n < //lat", "true"),
        ("'1' = '1.0'", "false"),
        ("/e/n * 2 + 7 div 2 - -5 mod 3", "7.5"),
        ("/e/div div 1", "NaN"),
        ("-1 div 0", "-Infinity"),
        ("-0", "0"),
    ]);
}

#[test]
fn functions() {
    check(&[
        ("sum(/e/n)", "6.5"),
        ("concat(round(2.5), round(-2.5), floor(-1.5), ceiling(1.2))", "3-2-22"),
        ("substring('12345', 1.5, 2.6)", "234"),
        ("substring('12345', 0 div 0, 3)", ""),
        ("substring('12345', -42, 1 div 0)", "12345"),
        ("concat(substring-before('a/b/c', '/'), substring-after('a/b/c', '/'))", "ab/c"),
        ("translate('--aaa--', 'abc-', 'ABC')", "AAA"),
        ("normalize-space(/e/div)", "a bé c"),
        ("//b[string-length() = 2 and lang('EN') and not(lang('e'))]", "bé"),
        ("starts-with(/e/@id, '00') and contains(/e/div, 'é')", "true"),
        ("number('1e3')", "NaN"),
    ]);
}

#[test]
fn errors_point_at_the_cause() {
    for (text, offset, cause) in [
        ("/e/type == 'A'", 8, "single ="),
        ("/e[n > 1", 8, "expected ]"),
        ("/e[contain(a, 'b')]", 3, "`contains`"),
        ("/e[count(1)]", 3, "takes a path"),
        ("/e/sideways::n", 3, "axis"),
        ("/e | 1", 5, "expected a path"),
    ] {
        let error = XPath::parse(text).unwrap_err();
        assert!(error.offset == offset && error.message.contains(cause), "{text}: {error:?}");
    }
    assert!(XPath::parse(&"/e[".repeat(10_000)).unwrap_err().message.contains("limit"));
}

#[test]
fn names_the_paths_it_reads() {
    let paths = XPath::parse("/e[type = 'A' and count(//n) > 1]/pos/@unit").unwrap().named_paths();
    assert_eq!(paths.iter().map(XPath::text).collect::<Vec<_>>(), ["/e/type", "//n", "/e/pos/@unit"]);
}
