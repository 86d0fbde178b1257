//! Finds the intervals that contain a point.

/// Both ends are included.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

struct Entry {
    interval: Interval,
    id: u32,
    /// The greatest `high` in the slice that this entry is the middle of.
    reach: f64,
}

/// Intervals sorted by their low end and read as a balanced tree.
#[derive(Default)]
pub(super) struct Intervals(Vec<Entry>);

impl Intervals {
    pub fn add(&mut self, interval: Interval, id: u32) {
        self.0.push(Entry { interval, id, reach: interval.high });
    }

    /// Must follow the last [`add`](Self::add).
    pub fn build(&mut self) {
        self.0.sort_by(|a, b| a.interval.low.total_cmp(&b.interval.low));
        set_reach(&mut self.0);
    }

    pub fn containing(&self, point: f64, ids: &mut Vec<u32>) {
        search(&self.0, point, ids);
    }
}

fn set_reach(entries: &mut [Entry]) -> f64 {
    let (left, [middle, right @ ..]) = entries.split_at_mut(entries.len() / 2) else {
        return f64::NEG_INFINITY;
    };
    middle.reach = middle.interval.high.max(set_reach(left)).max(set_reach(right));
    middle.reach
}

fn search(entries: &[Entry], point: f64, ids: &mut Vec<u32>) {
    let (left, [middle, right @ ..]) = entries.split_at(entries.len() / 2) else { return };
    if middle.reach < point {
        return;
    }
    search(left, point, ids);
    if middle.interval.low <= point {
        ids.extend((point <= middle.interval.high).then_some(middle.id));
        search(right, point, ids);
    }
}
