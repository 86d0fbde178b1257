//! Services that are registered from their OpenAPI or WSDL, and called by it.

use serde_json::{Value, json};

use super::super::espt::counter;
use super::super::harness::{Mock, Server, serve};
use super::{SERVICES, offer};
use crate::support::Folder;

#[test]
fn the_servers_own_documents_describe_calls_that_it_takes() {
    let folder = counter();
    let server = Server::start(&folder, "app");
    for path in ["/openapi.json", "/ws/espt?wsdl"] {
        server.create(SERVICES, json!({ "revision": { "documentUrl": format!("{}{path}", server.url) } }));
    }
    let invoke = |query: &str, request: Value| {
        server.send("POST", &format!("/v1/invoke?{query}"), request.to_string())
    };
    // The members are out of order.
    let start = json!({ "SubStreamId": "a<b", "SubStreamAttribute": "id", "EventStreamFilter": "R", "PublishedEventType": ["X", "Y"], "EsptName": "Counter" });
    assert_eq!(
        invoke("service=Espt&operation=EsptInstantiate", start).is(200),
        json!({ "EsptName": "Counter", "SubStreamId": "a<b", "Status": "running" })
    );
    assert_eq!(
        invoke("service=Eventlets&operation=publish", json!({ "body": [{ "type": "R", "id": "a<b" }] }))
            .is(200)["accepted"],
        1
    );
    assert_eq!(
        invoke("service=Eventlets&operation=getInstance", json!({ "name": "Counter", "key": "a<b" })).is(200)
            ["state"]["n"],
        1
    );

    invoke("service=Espt&operation=EsptAwait", json!({ "EsptName": "Nobody", "SubStreamId": 1 }))
        .is_problem(422, "the fault Client");
    invoke("service=Espt&operation=EsptAwait", json!({ "EsptNam": "x" }))
        .is_problem(422, "did you mean `EsptName`?");
    invoke("service=Espt", json!({})).is_problem(400, "name an `operation`, such as EsptRegister");
    invoke("service=Eventlets&operation=getInstance", json!({ "name": "Counter" }))
        .is_problem(422, "needs the member `key`");
    invoke("service=Eventlets&operation=getEventlet", json!({ "name": ".." }))
        .is_problem(422, "cannot carry");
}

#[test]
fn members_go_where_openapi_says_and_stay_text() {
    let (folder, mock) = (Folder::new(), Mock::start(|_, _| Some((200, json!({})))));
    let server = Server::of(serve(&folder, "").env("KEY", "k-1"));
    let yaml = format!(
        "\u{feff}openapi: 3.0.3\r\ninfo: {{title: Pets, version: 1.5}}\r\nservers: [{{url: '{}{{base}}', variables: {{base: {{default: v1}}}}}}]
paths:
  /pets/{{id}}:
    parameters: [{{$ref: '#/components/parameters/id'}}]
    put:
      parameters: [{{name: on, in: query}}, {{name: ids, in: query, explode: false}}, {{name: X-Trace, in: header}}]
      requestBody: {{content: {{application/json: {{}}}}}}
      responses: {{200: {{description: fine}}}}
components: {{parameters: {{id: {{name: id, in: path, required: true}}}}}}",
        mock.url()
    );
    let revision = server.send("POST", SERVICES, &yaml).is(201)["revisions"][0].take();
    assert_eq!((&revision["name"], &revision["operations"]), (&json!("1.5"), &json!(["PUT /pets/{id}"])));
    assert_eq!(server.send("GET", "/v1/registry/revisions/1/document", "").text, yaml[3..]);
    server.send("PATCH", "/v1/registry/revisions/1", r#"{"headersEnv":{"X-Key":"KEY"}}"#).is(200);
    let request = r#"{"id":"a/b?","on":["x&y",2],"ids":[1,2],"X-Trace":"t","big":12345678901234567890}"#;
    assert_eq!(server.send("POST", "/v1/invoke?service=Pets", request).headers["eventlets-revision"], "1");
    let sent = mock.requests().remove(0);
    assert_eq!(
        [sent.line.as_str(), &sent.body],
        ["PUT /v1/pets/a%2Fb%3F?ids=1%2C2&on=x%26y&on=2", r#"{"big":12345678901234567890}"#]
    );
    assert_eq!([&sent.headers["x-trace"], &sent.headers["x-key"]], ["t", "k-1"]);
    server
        .send("POST", "/v1/invoke?service=Pets", r#"{"id":1,"X-Trace":"t\r\nHost: x"}"#)
        .is_problem(422, "control characters");

    let form = json!({ "post": { "parameters": [{ "name": "q", "in": "formData" }] } });
    let swagger = json!({ "swagger": "2.0", "schemes": ["http"], "host": mock.url()[7..].trim_end_matches('/'), "paths": { "/find": form } });
    offer(&server, "Old", json!({}), json!({ "document": swagger }));
    server.send("POST", "/v1/invoke?service=Old", r#"{"q":"a b"}"#).is(200);
    assert_eq!(mock.requests()[1].body, "q=a%20b");
}

const WSDL: &str = r#"<definitions name="Orders" targetNamespace="urn:o" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:o="urn:o"
    xmlns:s="http://schemas.xmlsoap.org/wsdl/soap12/" xmlns:x="http://www.w3.org/2001/XMLSchema">
  <types><x:schema targetNamespace="urn:o">
    <x:complexType name="Base"><x:sequence><x:element name="id" type="x:long"/></x:sequence><x:attribute name="rush" type="x:boolean"/></x:complexType>
    <x:complexType name="Order"><x:complexContent><x:extension base="o:Base"><x:sequence>
      <x:element name="zip" type="x:string"/><x:element name="part" type="o:Order" minOccurs="0" maxOccurs="unbounded"/>
    </x:sequence></x:extension></x:complexContent></x:complexType>
    <x:element name="Order" type="o:Order"/>
  </x:schema></types>
  <message name="m"><part name="p" element="o:Order"/></message>
  <portType name="P"><operation name="echo"><input message="o:m"/><output message="o:m"/></operation></portType>
  <binding name="B" type="o:P"><s:binding/><operation name="echo"><s:operation soapAction="urn:echo"/><input><s:body use="literal"/></input></operation></binding>
</definitions>"#;

#[test]
fn soap_follows_the_schema_both_ways() {
    let (folder, mock) =
        (Folder::new(), Mock::start(|request, _| Some((200, json!({ "$text": request.body })))));
    let server = Server::start(&folder, "");
    server.create(SERVICES, json!({ "revision": { "document": WSDL, "endpoint": mock.url() } }));
    let reply = server.send(
        "POST",
        "/v1/invoke?service=Orders",
        r#"{"part":{"id":2,"zip":"<&>"},"zip":"007","id":9007199254740993,"rush":true}"#,
    );
    assert_eq!(
        reply.text,
        r#"{"rush":true,"part":[{"part":[],"id":2,"zip":"<&>"}],"id":9007199254740993,"zip":"007"}"#
    );
    let sent = mock.requests().remove(0);
    assert_eq!(sent.headers["content-type"], r#"application/soap+xml; charset=utf-8; action="urn:echo""#);
    let body = Vec::from_iter(sent.body.lines().map(str::trim)).concat();
    assert!(body.contains(r#"<Order xmlns="urn:o" rush="true"><id xmlns="">9007199254740993</id><zip xmlns="">007</zip><part xmlns=""><id>2"#), "{body}");
}

#[test]
fn a_document_that_cannot_be_used_says_why() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (document, said) in [
        (WSDL.to_owned(), "give `endpoint`"),
        (WSDL.replace("literal", "encoded"), "SOAP encoding is not supported"),
        (WSDL.replace(r#"base="o:Base""#, r#"base="o:Elsewhere""#), "Imports are not fetched"),
        (WSDL.replace(r#"base="o:Base""#, r#"base="o:Order""#), "derive from themselves"),
        (WSDL.replace("</types>", ""), "document:13:"),
        ("<html/>".to_owned(), "not the <definitions> of WSDL 1.1"),
        ("openapi: [".to_owned(), "not valid YAML"),
        (format!("a0: &a0 x\n{bomb}"), "not valid YAML"),
        ("just words".to_owned(), "neither WSDL nor OpenAPI"),
        ("openapi: 3.0.0\npaths: {/../x: {get: {}}}".to_owned(), "is not a path below its server"),
        ("openapi: 3.0.0\npaths: {/x: {$ref: 'x.yaml'}}".to_owned(), "in another file"),
        ("openapi: 3.0.0".to_owned(), "has no operation"),
    ] {
        server.send("POST", SERVICES, document).is_problem(400, said);
    }
    assert_eq!(server.get(SERVICES)["services"], json!([]));
}

#[test]
fn a_document_without_an_address_takes_one_as_a_parameter() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let document =
        std::fs::read_to_string(crate::support::repository().join("examples/telco/porting.yaml")).unwrap();
    server.send("POST", SERVICES, document.clone()).is_problem(400, "give `endpoint`");
    server.send("POST", SERVICES, "").is_problem(400, "the body is empty");
    let service = server.send("POST", &format!("{SERVICES}?endpoint={}", super::UNCALLED), document).is(201);
    assert_eq!(service["revisions"][0]["endpoint"], super::UNCALLED);
    server.send("GET", "/v1/events?correlation=service&id=NumberPorting", "").is_problem(400, "not a name");
    server.send("POST", "/v1/registry/users", r#"{"name":"ann","email":"ann"}"#).is_problem(400, "`email`");
}

#[test]
fn addresses_media_types_and_joints_are_as_the_document_says() {
    let mock = Mock::start(|_, _| {
        let parameters = json!([{ "name": "ids", "in": "query", "style": "pipeDelimited" }]);
        let content = json!({ "application/json-patch+json": {}, "application/json": {} });
        let path = json!({ "post": { "parameters": parameters, "requestBody": { "content": content } } });
        Some((200, json!({ "openapi": "3.0.3", "servers": [{ "url": "../v2" }], "paths": { "/a": path } })))
    });
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    offer(&server, "S", json!({}), json!({ "documentUrl": format!("{}api/docs/o.json", mock.url()) }));
    server.send("POST", "/v1/invoke?service=S", r#"{"ids":[1,2],"n":3}"#).is(200);
    let sent = mock.requests().remove(1);
    assert_eq!([&sent.line, &sent.headers["content-type"]], ["POST /api/v2/a?ids=1%7C2", "application/json"]);
    let moved = "openapi: 3.0.3\npaths: {/b: {servers: [{url: /other}], get: {}}}";
    assert!(server.send("POST", SERVICES, moved).text.contains("/b: it has `servers` of its own"));
}

#[test]
fn a_patch_merges_at_every_depth() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let metadata = json!({ "region": "eu", "tier": 1, "gone": true });
    offer(
        &server,
        "S",
        json!({}),
        json!({ "endpoint": format!("{}/uncalled", server.url), "metadata": metadata }),
    );
    let patched = server.send("PATCH", "/v1/registry/revisions/1", r#"{"metadata":{"tier":2,"gone":null}}"#);
    assert_eq!(patched.is(200)["metadata"], json!({ "region": "eu", "tier": 2 }));
}
