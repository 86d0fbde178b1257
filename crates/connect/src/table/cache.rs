//! Rows that were read a short while ago.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// About what the map, the queue and the allocator take for an entry.
const ENTRY_OVERHEAD: usize = 192;

/// All rows live equally long, so the oldest is both the next to expire and the one to evict.
pub(super) struct Cache {
    lifetime: Duration,
    capacity: usize,
    bytes: usize,
    by_key: HashMap<Arc<str>, Entry>,
    oldest_first: VecDeque<Arc<str>>,
}

struct Entry {
    row: String,
    read_at: Instant,
}

impl Cache {
    pub fn new(lifetime: Duration, capacity: usize) -> Self {
        Self { lifetime, capacity, bytes: 0, by_key: HashMap::new(), oldest_first: VecDeque::new() }
    }

    pub fn get(&self, key: &str, now: Instant) -> Option<String> {
        self.by_key.get(key).filter(|entry| self.is_fresh(entry, now)).map(|entry| entry.row.clone())
    }

    pub fn put(&mut self, key: &str, row: &str, now: Instant) {
        self.evict(now);
        // Another thread read the same key meanwhile, and its row is still fresh.
        if self.by_key.contains_key(key) {
            return;
        }
        let key = Arc::<str>::from(key);
        self.bytes += size(&key, row);
        self.by_key.insert(key.clone(), Entry { row: row.to_owned(), read_at: now });
        self.oldest_first.push_back(key);
        self.evict(now);
    }

    fn is_fresh(&self, entry: &Entry, now: Instant) -> bool {
        now.duration_since(entry.read_at) < self.lifetime
    }

    fn evict(&mut self, now: Instant) {
        while let Some((key, entry)) =
            self.oldest_first.front().and_then(|key| self.by_key.get_key_value(key))
        {
            if self.bytes <= self.capacity && self.is_fresh(entry, now) {
                break;
            }
            self.bytes -= size(key, &entry.row);
            if let Some(key) = self.oldest_first.pop_front() {
                self.by_key.remove(&key);
            }
        }
    }
}

fn size(key: &str, row: &str) -> usize {
    key.len() + row.len() + ENTRY_OVERHEAD
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn a_row_expires_and_is_replaced() {
        let (mut cache, start) = (Cache::new(MINUTE, 1 << 20), Instant::now());
        cache.put("a", "1", start);
        assert_eq!(cache.get("a", start + MINUTE / 2).as_deref(), Some("1"));
        assert_eq!(cache.get("a", start + MINUTE), None);
        cache.put("a", "2", start + MINUTE);
        assert_eq!(cache.get("a", start + MINUTE).as_deref(), Some("2"));
        assert_eq!(cache.bytes, size("a", "2"));
    }

    #[test]
    fn the_oldest_rows_make_room() {
        let (mut cache, now) = (Cache::new(MINUTE, 10 * size("100", "null")), Instant::now());
        (100..200).for_each(|key| cache.put(&key.to_string(), "null", now));
        assert_eq!((cache.by_key.len(), cache.oldest_first.len()), (10, 10));
        assert!(cache.get("189", now).is_none() && cache.get("190", now).is_some());
    }
}
