use eventlets_connect::Connections;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::{assert_fails, lookup, try_connect};

const SCHEMA: &str = "
    CREATE TABLE `my items` (id INTEGER PRIMARY KEY, code TEXT, loose, price REAL, data BLOB);
    INSERT INTO `my items` VALUES (7, '007', 70, 1.5, x'0102'), (9007199254740993, '8', '80', NULL, NULL),
        (1, 'twin', NULL, NULL, NULL), (2, 'twin', NULL, NULL, NULL);";
const SEVEN: &str = r#"{"id":7,"code":"007","loose":70,"price":1.5,"data":"AQI="}"#;

fn table(settings: &str) -> (TempDir, Connections) {
    let folder = tempfile::tempdir().unwrap();
    let connections =
        try_connect(&format!("[tables.t]\nsqlite = 'db'\n{settings}"), folder.path(), &[]).unwrap();
    Connection::open(folder.path().join("db")).unwrap().execute_batch(SCHEMA).unwrap();
    (folder, connections)
}

fn keyed(column: &str) -> (TempDir, Connections) {
    table(&format!("table = 'my items'\nkey = '{column}'"))
}

#[test]
fn keys_find_rows_by_their_text() {
    let big = r#"{"id":9007199254740993,"code":"8","loose":"80","price":null,"data":null}"#;
    for (column, key, row) in [
        ("id", "7", SEVEN),
        ("id", "9007199254740993", big),
        ("id", "007", "null"),
        ("id", "seven", "null"),
        ("code", "007", SEVEN),
        ("code", "7", "null"),
        ("code", "8", big),
        ("code", "' OR ''='", "null"),
        ("loose", "70", SEVEN),
        ("loose", "80", big),
    ] {
        let (_folder, connections) = keyed(column);
        assert_eq!(connections.answer(&lookup("t", key)).unwrap(), row, "{column} {key}");
    }
}

#[test]
fn rows_and_misses_are_cached_but_errors_are_not() {
    let (folder, connections) = keyed("code");
    assert_eq!(connections.cached("t", "007"), None);
    assert_fails(connections.answer(&lookup("t", "twin")), r#"table t: several rows have the key "twin""#);
    for key in ["007", "none"] {
        connections.answer(&lookup("t", key)).unwrap();
    }
    let cached = ["007", "none", "twin"].map(|key| connections.cached("t", key));
    assert_eq!(cached.each_ref().map(Option::as_deref), [Some(SEVEN), Some("null"), None]);

    std::fs::remove_file(folder.path().join("db")).unwrap();
    assert_fails(connections.answer(&lookup("t", "8")), "cannot open");
    assert!(!folder.path().join("db").exists());
}

#[test]
fn without_a_cache_changes_show_at_once() {
    let (folder, connections) = table("query = 'SELECT price FROM `my items` WHERE id = $1;'\ncache = '0s'");
    assert_eq!(connections.answer(&lookup("t", "7")).unwrap(), r#"{"price":1.5}"#);
    Connection::open(folder.path().join("db"))
        .unwrap()
        .execute_batch("UPDATE `my items` SET price = 2.5")
        .unwrap();
    assert_eq!(connections.answer(&lookup("t", "7")).unwrap(), r#"{"price":2.5}"#);
}

#[test]
fn wrong_settings_fail_the_lookup() {
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE -i = ?";
    for (settings, part) in [
        ("table = 'my items'\nkey = 'di'", "no such column: di"),
        ("query = 'SELECT 1'", "has 0 parameters"),
        ("query = 'DELETE FROM `my items` WHERE id = ? RETURNING *'", "must be a SELECT"),
        (&format!("query = '{endless}'\ntimeout = '50ms'"), "no answer within 50ms"),
    ] {
        let (_folder, connections) = table(settings);
        assert_fails(connections.answer(&lookup("t", "7")), part);
    }
}
