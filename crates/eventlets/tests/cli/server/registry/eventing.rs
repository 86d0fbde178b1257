//! WS-Eventing.

use serde_json::{Value, json};

use super::super::harness::{KEEPER, Mock, Server, app_with, wait_for};
use super::peer;
use crate::support::{Folder, Outcome, repository};

#[test]
fn zeep_subscribes_renews_asks_unsubscribes_and_hears_of_the_end_in_valid_messages() {
    let folder = app_with(KEEPER, "[outbound]\ngive_up_after = '300ms'");
    let server = Server::start(&folder, "app");
    let has_schemas = repository().join("../shared/data/schemas").is_dir();
    if !has_schemas {
        eprintln!(
            "skipped: the messages are not validated, as there is no folder shared beside the checkout"
        );
    }
    for version in ["11", "12"] {
        let seen = Outcome::of(&mut peer(&folder, &["eventing", &server.url, version]), "")
            .exits(0)
            .rows()
            .remove(0);
        let expected = json!({
            "granted": "PT600S",
            "renewed": "2099-01-01T00:00:00.000Z",
            "status": "2099-01-01T00:00:00.000Z",
            "notified": { "total": "7", "ticket": "T<1" },
            "fault": "there is no such subscription, or it has ended",
            "ends": ["SourceCancelling", "DeliveryFailure"],
            "validated": has_schemas,
        });
        assert_eq!(seen, expected);
    }
}

fn subscribe(address: &str, more: &str) -> String {
    format!(
        r#"<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:e="http://schemas.xmlsoap.org/ws/2004/08/eventing"
        xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" xmlns:o="urn:o"><s:Header><a:MessageID>uuid:1</a:MessageID></s:Header>
        <s:Body><e:Subscribe><e:Delivery><e:NotifyTo><a:Address>{address}</a:Address></e:NotifyTo></e:Delivery>{more}</e:Subscribe></s:Body></s:Envelope>"#
    )
}

#[test]
fn xpath_reads_the_envelope_or_the_event_and_xml_goes_out_as_it_came() {
    let (folder, mock) = (Folder::new(), Mock::start(|_, _| Some((202, Value::Null))));
    let server = Server::start(&folder, "");
    let xml = server.with("content-type", "application/xml");
    xml.publish("<w:Wind xmlns:w='urn:o' unit='a&gt;'><w:Speed>70</w:Speed></w:Wind>");
    let past = r#"<From xmlns="urn:eventlets:eventing">2020-01-01T00:00:00Z</From>"#;
    let filters = [
        "/s:Envelope/s:Body/o:Wind[o:Speed > 60]",
        "s:Body/*/o:Speed > 60",
        "//Speed[. > 60 and . != 'a:b']",
        "/Wind/Speed > 60",
    ];
    for filter in filters {
        let reply = server.send(
            "POST",
            "/ws/eventing",
            subscribe(&mock.url(), &format!("<e:Filter>{filter}</e:Filter>{past}")),
        );
        assert!(
            reply.status == 200
                && reply.text.contains("<wsa:RelatesTo>uuid:1<")
                && reply.text.contains("<wse:Expires>9999"),
            "{reply:?}"
        );
    }
    server.publish(
        json!([{ "type": "Wind", "Speed": 5 }, { "type": "Wind", "Speed": 65, "a b": ["<", null] }]),
    );
    let count = |part: &str| mock.requests().iter().filter(|it| it.body.contains(part)).count();
    wait_for("the notifications", || count("<Speed>65</Speed>") == 4);
    assert_eq!(
        [count(r#"<w:Wind xmlns:w="urn:o" unit='a&gt;'><w:Speed>70"#), count("<a_b>&lt;</a_b>"), count("")],
        [4, 4, 8]
    );

    for (more, code) in [
        ("<e:Expires>PT0S</e:Expires>", "wse:InvalidExpirationTime"),
        ("<e:Expires>-P1D</e:Expires>", "wse:InvalidExpirationTime"),
        ("<e:Filter Dialect='urn:x'/>", "<wse:SupportedDialect>urn:eventlets:epl"),
        ("<e:Filter Dialect='urn:eventlets:epl'>select</e:Filter>", "wse:InvalidMessage"),
        ("<e:Filter>//z:Speed</e:Filter>", "the prefix `z`"),
        ("<e:Fliter/>", "has no part Fliter"),
        ("<", "not well-formed"),
    ] {
        let fault = server.with("content-type", "application/soap+xml").send(
            "POST",
            "/ws/eventing",
            subscribe(&mock.url(), more),
        );
        assert!(fault.status == 400 && fault.text.contains(code), "{more}: {}", fault.text);
    }
    let wrapped = subscribe(&mock.url(), "").replace("<e:Delivery>", "<e:Delivery Mode='urn:x'>");
    assert!(
        server.send("POST", "/ws/eventing", wrapped).text.contains("wse:DeliveryModeRequestedUnavailable")
    );
}
