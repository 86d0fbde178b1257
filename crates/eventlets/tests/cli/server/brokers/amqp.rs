//! RabbitMQ, with its plugin for AMQP 1.0.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::messaging::{ApplicationProperties, Body, Message};
use fe2o3_amqp::types::primitives::{Binary, SimpleValue, Value as Amqp};
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use serde_json::{Value, json};

use super::health::await_error;
use super::process::{Process, folder_with_certificates, free_port};
use super::{Broker, PASSWORD, USER, scenarios};
use crate::server::harness::Server;
use crate::support::Folder;

struct Rabbit {
    process: Process,
    /// Erlang would otherwise start one that outlives the test.
    _port_mapper: Process,
    folder: Folder,
    port: u16,
    guarded_port: u16,
}

impl Rabbit {
    fn new(queues: &[&str]) -> Self {
        let [port, guarded_port, mapper_port, erlang_port] = [(); 4].map(|()| free_port());
        let folder = folder_with_certificates();
        let path = folder.0.path().display().to_string();
        let config = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{guarded_port}\n\
             ssl_options.cacertfile = {path}/ca.pem\nssl_options.certfile = {path}/server.pem\n\
             ssl_options.keyfile = {path}/server.key\nssl_options.verify = verify_peer\n\
             ssl_options.fail_if_no_peer_cert = true\nload_definitions = {path}/definitions.json\n"
        );
        let users = [("guest", "guest"), (USER, PASSWORD)];
        let queue = |name| json!({ "name": name, "vhost": "/", "durable": true, "auto_delete": false, "arguments": {} });
        let definitions = json!({
            "vhosts": [{ "name": "/" }],
            "users": users.map(|(name, password)| json!({ "name": name, "password": password, "tags": "" })),
            "permissions": users.map(|(name, _)| json!({ "user": name, "vhost": "/", "configure": ".*", "read": ".*", "write": ".*" })),
            "queues": queues.iter().map(queue).collect::<Value>(),
        });
        let folder = folder
            .file("rabbitmq.conf", config)
            .file("definitions.json", definitions.to_string())
            .file("plugins", "[rabbitmq_amqp1_0].");
        let erlang = |program: &str| {
            let mut command = Command::new(program);
            command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", mapper_port.to_string());
            command
        };
        let port_mapper = Process::new(erlang("epmd"), &folder, mapper_port);
        // Debian's wrapper on the PATH changes the user.
        let script = "/usr/lib/rabbitmq/bin/rabbitmq-server";
        let mut command = erlang(if Path::new(script).exists() { script } else { "rabbitmq-server" });
        for (name, file) in [
            ("HOME", ""),
            ("RABBITMQ_CONF_ENV_FILE", "absent"),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
            ("RABBITMQ_MNESIA_BASE", "store"),
            ("RABBITMQ_LOG_BASE", "logs"),
        ] {
            command.env(name, folder.0.path().join(file));
        }
        command.env("RABBITMQ_DIST_PORT", erlang_port.to_string()).envs([
            ("RABBITMQ_NODENAME", "test@localhost"),
            ("RABBITMQ_LOGS", "-"),
            (
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                "+S 2 +sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
            ),
            // The script then becomes the server, so that a signal reaches that.
            ("RUNNING_UNDER_SYSTEMD", "true"),
        ]);
        Self {
            process: Process::new(command, &folder, port),
            _port_mapper: port_mapper,
            folder,
            port,
            guarded_port,
        }
    }

    fn in_session<T>(&self, work: impl AsyncFnOnce(&mut SessionHandle<()>) -> T) -> T {
        let whole = async {
            let (builder, url) =
                (Connection::builder().container_id("test"), format!("amqp://127.0.0.1:{}", self.port));
            let mut connection =
                builder.sasl_profile(SaslProfile::Anonymous).open(url.as_str()).await.unwrap();
            work(&mut Session::begin(&mut connection).await.unwrap()).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), whole).await.unwrap() })
    }
}

fn address(channel: &str) -> String {
    format!("/amq/queue/{channel}")
}

impl Broker for Rabbit {
    fn source(&self, channel: &str) -> String {
        format!("broker = 'amqp://127.0.0.1:{}'\ntopic = '{}'", self.port, address(channel))
    }

    fn put(&self, channel: &str, payload: &[u8]) {
        let properties = ApplicationProperties::builder()
            .insert("unit", "C")
            .insert("axles", 3)
            .insert("serial", u64::MAX);
        let message =
            Message::builder().application_properties(properties.build()).data(Binary::from(payload)).build();
        self.in_session(async |session| {
            let mut sender = Sender::attach(session, "put", address(channel)).await.unwrap();
            assert!(sender.send(message).await.unwrap().is_accepted());
        });
    }

    fn catch(&self, channel: &str, act: &dyn Fn()) -> Value {
        act();
        let message = self.in_session(async |session| {
            let mut receiver = Receiver::attach(session, "catch", address(channel)).await.unwrap();
            receiver.recv::<Body<Amqp>>().await.unwrap().into_parts().1
        });
        let (Ok(Amqp::String(body)), properties) =
            (message.body.try_into_value(), message.application_properties.unwrap())
        else {
            panic!("the body is no text")
        };
        let property = |name: &str| match properties.0.get(name).unwrap() {
            SimpleValue::String(text) => json!(text),
            SimpleValue::Long(int) => json!(int),
            other => panic!("{name} is {other:?}"),
        };
        json!({ "body": body, "type": property("type"), "n": property("n"), "durable": message.header.unwrap().durable })
    }

    fn stop(&mut self) {
        self.process.stop();
    }

    fn start(&mut self) {
        self.process.start();
    }
}

/// They share a broker, as it is slow to start.
#[test]
fn all_scenarios() {
    let mut broker = Rabbit::new(&["in", "out", "guarded", "slow", "load"]);
    let added = json!({ "unit": "C", "axles": 3, "serial": u64::MAX.to_string() });
    scenarios::messages_and_events(&broker, added, json!({ "type": "Seen", "n": 1, "durable": true }));
    let link =
        format!("broker = 'amqps://127.0.0.1:{}'\ntopic = '{}'", broker.guarded_port, address("guarded"));
    scenarios::credentials_and_tls(&link, &broker.folder, "SASL");
    let folder = scenarios::reader(&broker.source("absent"));
    await_error(&Server::start(&folder, "app"), "sources", "in", "");
    scenarios::back_pressure(&broker);
    scenarios::failures_under_load(&mut broker);
}
