use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use eventlets_connect::Connections;
use tempfile::TempDir;

use crate::{assert_fails, connect, lookup, try_connect};

const UUID: &str = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const SCHEMA: &str = r#"
    CREATE SCHEMA shop;
    CREATE TABLE shop."Items"
        (id int PRIMARY KEY, code varchar(9), uid uuid UNIQUE, found numeric, extra json);
    CREATE INDEX ON shop."Items" (code);
    INSERT INTO shop."Items" VALUES
        (7, '007', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 18446744073709551617.10, E'{"a":\n 1}');
    INSERT INTO shop."Items" SELECT i, 'twin' || i / 2, gen_random_uuid() FROM generate_series(100, 9999) i;
    CREATE SEQUENCE counter;
    ANALYZE;"#;

/// A PostgreSQL of the test's own, with TLS for the name 127.0.0.1.
struct Database {
    folder: TempDir,
    port: u16,
}

impl Database {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let database = Self { folder: tempfile::tempdir().unwrap(), port };
        let file = |name: &str| database.folder.path().join(name);
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(file("cert.pem"), own.cert.pem()).unwrap();
        fs::write(file("stranger.pem"), stranger.cert.pem()).unwrap();
        fs::write(file("key.pem"), own.signing_key.serialize_pem()).unwrap();
        fs::set_permissions(file("key.pem"), fs::Permissions::from_mode(0o600)).unwrap();
        fs::write(file("password"), "hunter2").unwrap();
        if is_root() {
            assert!(Command::new("chown").args(["-R", "nobody"]).arg(file("")).status().unwrap().success());
        }
        database.run(
            "initdb",
            &["-Ddata", "-Utester", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "-N"],
        );
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n\
             ssl = on\nssl_cert_file = '../cert.pem'\nssl_key_file = '../key.pem'\n"
        );
        fs::write(file("data/postgresql.auto.conf"), settings).unwrap();
        database.control("start");
        database.sql(SCHEMA);
        database
    }

    fn url(&self) -> String {
        format!("postgres://tester:hunter2@127.0.0.1:{}/postgres", self.port)
    }

    fn table(&self, settings: &str) -> Connections {
        connect(&format!("[tables.t]\npostgres_env = 'DB'\ncache = '0s'\n{settings}"), &[("DB", &self.url())])
    }

    fn keyed(&self, column: &str) -> Connections {
        self.table(&format!("table = 'shop.Items'\nkey = '{column}'"))
    }

    fn sql(&self, statements: &str) {
        self.run("psql", &["-Xc", statements, &self.url()]);
    }

    fn control(&self, action: &str) {
        self.run("pg_ctl", &["-Ddata", "-llog", "-mfast", "-w", action]);
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let output =
            self.command(program).args(arguments).output().expect("scripts/test installs PostgreSQL");
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert!(output.status.success(), "{program}: {}{log}", String::from_utf8_lossy(&output.stderr));
    }

    /// PostgreSQL refuses to run as root.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(if is_root() { "setpriv".into() } else { find(program) });
        if is_root() {
            command.args(["--reuid=nobody", "--regid=65534", "--clear-groups"]).arg(find(program));
        }
        command.current_dir(self.folder.path());
        command
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl").args(["-Ddata", "-mimmediate", "-w", "stop"]).output();
    }
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

/// Debian keeps the server's programs off the `PATH`.
fn find(program: &str) -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let installed =
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    installed.max().unwrap_or_default().join(program)
}

#[test]
fn keys_of_any_type_find_rows_through_the_index() {
    let database = Database::start();
    let seven = format!(
        r#"{{"id":7,"code":"007","uid":"{UUID}","found":18446744073709551617.10,"extra":{{"a":1}}}}"#
    );
    for (column, key, misses) in [
        ("id", "7", ["8", "007", "seven", "99999999999"]),
        ("code", "007", ["7", "' OR ''='", "a\0b", "longer than the column"]),
        ("uid", UUID, ["7", "", "a0eebc99", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12"]),
    ] {
        let connections = database.keyed(column);
        for miss in misses {
            assert_eq!(connections.answer(&lookup("t", miss)).unwrap(), "null", "{column} {miss:?}");
        }
        assert_eq!(connections.answer(&lookup("t", key)).unwrap(), seven);
    }
    assert_fails(database.keyed("code").answer(&lookup("t", "twin50")), "several rows");

    // A shutdown flushes the statistics, in which only building the three indexes counts as a scan.
    database.control("restart");
    let scans = database.table("query = 'SELECT seq_scan FROM pg_stat_user_tables WHERE relname = $1'");
    assert_eq!(scans.answer(&lookup("t", "Items")).unwrap(), r#"{"seq_scan":3}"#);
}

#[test]
fn queries_are_read_only_and_their_errors_are_no_misses() {
    let database = Database::start();
    let ask = |query: &str| database.table(&format!("query = \"{query}\"")).answer(&lookup("t", "7"));
    assert_eq!(ask("SELECT $1::int + 1 AS n -- next").unwrap(), r#"{"n":8}"#);
    assert_eq!(ask("SELECT $1 AS key; ").unwrap(), r#"{"key":"7"}"#);
    assert_fails(ask("SELECT $1::int / 0"), "division by zero");
    assert_fails(ask("SELECT ($1 || 'x')::int"), "invalid input syntax");
    assert_fails(ask("SELECT nextval('counter'), $1"), "read-only");
    assert_fails(ask("SELECT 1"), "has 0 parameters");
    assert_fails(database.keyed("di").answer(&lookup("t", "7")), r#"column "di" does not exist"#);
    let slow = database.table("query = 'SELECT pg_sleep($1)'\ntimeout = '1s'");
    assert_fails(slow.answer(&lookup("t", "30")), "no answer within 1s");
}

#[test]
fn lookups_outlast_a_restart_and_a_changed_table() {
    let database = Database::start();
    let connections = database.keyed("id");
    let ask = || connections.answer(&lookup("t", "7"));
    let row = ask().unwrap();
    database.control("restart");
    assert_eq!(ask().unwrap(), row);
    database.sql(r#"ALTER TABLE shop."Items" ALTER id TYPE text"#);
    assert!(ask().unwrap().starts_with(r#"{"id":"7""#));
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| ask().unwrap())));
}

#[test]
fn sslmode_means_what_it_does_in_libpq() {
    let database = Database::start();
    let ask = |settings: &str| {
        let address = format!("hostaddr=127.0.0.1 port={} user=tester dbname=postgres", database.port);
        let toml = "[tables.t]\npostgres_env = 'DB'\n\
                    query = 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid() + $1'";
        let variables = [("DB", &*format!("{address} password=hunter2 {settings}"))];
        try_connect(toml, database.folder.path(), &variables)?.answer(&lookup("t", "0"))
    };
    assert_eq!(ask("host=127.0.0.1 sslmode=disable").unwrap(), r#"{"ssl":false}"#);
    for settings in [
        "host=127.0.0.1",
        "host=other.test sslmode=require",
        "host=other.test sslmode=verify-ca sslrootcert=cert.pem",
        "host=127.0.0.1 sslmode=verify-full sslrootcert=cert.pem",
    ] {
        assert_eq!(ask(settings).unwrap(), r#"{"ssl":true}"#, "{settings}");
    }
    for settings in [
        "host=127.0.0.1 sslmode=verify-full",
        "host=127.0.0.1 sslmode=require sslrootcert=stranger.pem",
        "host=other.test sslmode=verify-full sslrootcert=cert.pem",
    ] {
        assert_fails(ask(settings), "invalid peer certificate");
    }
    assert_fails(ask("host=127.0.0.1 password=wrong"), "password authentication failed");
}

#[test]
fn a_silent_server_runs_into_the_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://tester@{}/postgres", silent.local_addr().unwrap());
    let connections =
        connect("[tables.t]\npostgres_env = 'DB'\nquery = 'q'\ntimeout = '100ms'", &[("DB", &url)]);
    assert_fails(connections.answer(&lookup("t", "7")), "no answer within 100ms");
}
