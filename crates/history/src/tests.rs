//! Seeded searches through the index are held to a plain scan.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eventlets_expr::Filter;
use eventlets_model::{Block, Typing, json};
use eventlets_node::{Chronicle, Entry, History, Id, Kinds, Result};

use super::*;

/// Records of events, each with its time. A position is an index, from 1.
#[derive(Clone)]
struct Lines(Arc<Vec<Vec<(i64, String)>>>, Id);

impl Chronicle for Lines {
    fn start(&self) -> u64 {
        1
    }

    fn end(&self) -> u64 {
        self.0.len() as u64 + 1
    }

    fn step_back(&self, position: u64) -> Result<Option<u64>> {
        Ok((position > 1).then(|| position.saturating_sub(3).max(1)))
    }

    fn history(&self, cursor: Id, _: Kinds) -> Box<dyn History> {
        Box::new(Self(self.0.clone(), cursor))
    }
}

impl History for Lines {
    fn cursor(&self) -> Id {
        self.1
    }

    fn is_at_end(&self) -> bool {
        self.1.position >= self.end()
    }

    fn read_record(&mut self, visit: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<Option<usize>> {
        let Some(record) = self.0.get(self.1.position as usize - 1) else { return Ok(None) };
        for (time, line) in &record[self.1.index as usize..] {
            let (mut block, id) = (Block::default(), self.1);
            json::decode(line, &Typing::default(), &mut block).unwrap();
            self.1 = id.successor();
            if !visit(Entry { id, event: block.event(0), time: *time, clock: *time, output: None }) {
                return Ok(Some(1));
            }
        }
        self.1 = Id::first_at(self.1.position + 1);
        Ok(Some(1))
    }
}

fn random_log(seed: u64) -> Arc<Lines> {
    let (mut random, mut time) = (fastrand::Rng::with_seed(seed), 0);
    let mut record = |index: u64| {
        let event = |_| {
            time += 1;
            let (kind, n, word) =
                (random.u8(..3), random.u8(..60), ["Größe", "ERROR-7", "ok", "007"][random.usize(..4)]);
            let id = [format!("{n}"), format!("{n}.0"), format!("\"{n}\""), format!("{n}.5")]
                [random.usize(..4)]
            .clone();
            let nested = if random.bool() { format!(r#""o":{{"k":{n}}}"#) } else { format!(r#""o.k":-{n}"#) };
            (
                time - random.i64(0..20),
                format!(
                    r#"{{"type":"T{kind}","ts":{n},"id":{id},{nested},"l":["{word} w{n}"],"big":{n}e19}}"#
                ),
            )
        };
        (0..fastrand::Rng::with_seed(seed << 16 | index).usize(1..9)).map(event).collect()
    };
    let records = (0..150).flat_map(|index| [record(index), Vec::new()]).collect();
    Arc::new(Lines(Arc::new(records), Id::default()))
}

fn build(log: &Arc<Lines>, folder: &std::path::Path, records: usize) -> Arc<Index> {
    let index = Arc::<Index>::default();
    let mut indexer = Indexer::open(folder, log.clone(), index.clone());
    (0..records).for_each(|_| _ = indexer.step().unwrap());
    index
}

fn searches(log: &Arc<Lines>, index: Option<Arc<Index>>) -> Vec<Search> {
    let search = |need, selects, period| Search {
        log: log.clone(),
        index: index.clone(),
        kinds: Kinds::Both,
        period,
        need,
        selects,
    };
    let (all, mut searches) = (i64::MIN..i64::MAX, Vec::new());
    for text in [
        "id = 7",
        "id = 7.0",
        "id = '7'",
        "id = 7.5",
        "o.k = 9 OR o.k = -9",
        "ts = 3",
        "type IN ('T1', 'T9') AND id <> 3",
        "id = 1 OR id > 58",
        "big = 10000000000000000000",
    ] {
        let filter = Filter::parse(text).unwrap();
        searches.push(search(Need::of(&filter), Arc::new(move |event| filter.matches(event)), all.clone()));
    }
    for text in ["GRÖßE w5", "error 7 t2", "007", "41"] {
        let words = Words::parse(text).unwrap();
        searches.push(search(words.need(), Arc::new(move |event| words.are_in(event)), all.clone()));
    }
    for id in ["12", "12.5"] {
        let set = CorrelationSet::new(&["id", "o.k"], "").unwrap();
        searches.push(search(set.need(id), Arc::new(move |event| set.has(event, id)), all.clone()));
    }
    searches.push(search(Need::Nothing, Arc::new(|_| true), 200..230));
    searches
}

/// In pages of five, which must be the same in both directions.
fn find(search: &Search) -> Vec<Id> {
    let (deadline, mut found, mut reversed) =
        (Instant::now() + Duration::from_secs(600), Vec::new(), Vec::new());
    let mut page = |cursor| {
        let end = found.len() + 5;
        search
            .forwards(cursor, deadline, &mut |entry| {
                (found.len() < end).then(|| found.push(entry.id)).is_some()
            })
            .unwrap()
    };
    std::iter::successors(page(None), |&cursor| page(Some(cursor))).count();
    let mut page = |cursor| {
        let take = |id| {
            reversed.insert(0, id);
            true
        };
        search.backwards(cursor, (5, deadline), |entry| entry.id, take).unwrap()
    };
    std::iter::successors(page(None), |&cursor| page(Some(cursor))).count();
    assert_eq!(found, reversed);
    found
}

#[track_caller]
fn assert_agrees(log: &Arc<Lines>, index: Arc<Index>) {
    let (with, without) = (searches(log, Some(index)), searches(log, None));
    let expected: Vec<_> = without.iter().map(find).collect();
    assert!(expected.iter().filter(|found| !found.is_empty()).count() > 10);
    assert_eq!(with.iter().map(find).collect::<Vec<_>>(), expected);
}

#[test]
fn an_index_of_any_part_finds_what_a_scan_does() {
    for (seed, records) in [(1, 0), (2, 3), (3, 170), (4, 300)] {
        let (log, folder) = (random_log(seed), tempfile::tempdir().unwrap());
        assert_agrees(&log, build(&log, folder.path(), records));
    }
}

#[test]
fn a_rare_value_is_found_in_few_stretches() {
    let (log, folder) = (random_log(5), tempfile::tempdir().unwrap());
    let (index, need) = (build(&log, folder.path(), 300), Need::of(&Filter::parse("id = '7'").unwrap()));
    let parts = index.parts(&(Id::first_at(1)..index.end()), &need, &(i64::MIN..i64::MAX)).unwrap();
    assert!((1..10).contains(&parts.len()), "{}", parts.len());
}

#[test]
fn files_are_taken_up_unless_they_are_damaged_or_of_another_log() {
    let (log, folder) = (random_log(6), tempfile::tempdir().unwrap());
    build(&log, folder.path(), 300);
    let whole = build(&log, folder.path(), 0);
    assert!(whole.end().position > 250);
    assert_agrees(&log, whole);

    let mut files: Vec<_> =
        std::fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let mut bytes = std::fs::read(&files[2]).unwrap();
    bytes[7000] ^= 1;
    std::fs::write(&files[2], bytes).unwrap();
    let cut = build(&log, folder.path(), 0);
    assert!((2..150).contains(&cut.end().position));
    assert_agrees(&log, cut);

    assert_eq!(build(&random_log(7), folder.path(), 0).end(), Id::first_at(1));
}

#[test]
fn statements_give_nothing_beyond_the_limit_of_a_burst() {
    let text = "select b.text as text from B b unidirectional, A#keepall a";
    let mut statements = Statements::new(&Compiled::new(text, &Default::default()).unwrap(), &[]).unwrap();
    statements.start(0, &mut |_| {}).unwrap();
    let (mut block, mut rows) = (Block::default(), 0);
    let large = format!(r#"{{"type":"B","text":"{}"}}"#, "x".repeat(1 << 20));
    for event in [r#"{"type":"A"}"#; 30].into_iter().chain([large.as_str()]) {
        json::decode(event, &Typing::default(), &mut block).unwrap();
    }
    let result = block.events().try_for_each(|event| statements.take(event, &mut |_| rows += 1));
    assert_eq!((result, rows), (Err("it gives more than 16 MiB of rows at once".to_owned()), 15));
}

#[test]
fn long_texts_count_wherever_a_statement_keeps_them() {
    for text in [
        "select last(text) from A group by n",
        "select count(*) from A group by text output last every 99 events",
        "select count(distinct text) from A",
        "select a.text from pattern [every a=A -> B]",
    ] {
        let mut statements =
            Statements::new(&Compiled::new(text, &Default::default()).unwrap(), &[]).unwrap();
        statements.start(0, &mut |_| {}).unwrap();
        let mut block = Block::default();
        for n in 0..10 {
            let event = format!(r#"{{"type":"A","n":{n},"text":"{n}{}"}}"#, "x".repeat(100_000));
            json::decode(&event, &Typing::default(), &mut block).unwrap();
        }
        block.events().try_for_each(|event| statements.take(event, &mut |_| {})).unwrap();
        assert!(
            (900_000..5_000_000).contains(&statements.held_bytes()),
            "{text}: {}",
            statements.held_bytes()
        );
    }
}
