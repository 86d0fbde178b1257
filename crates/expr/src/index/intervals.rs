//! Finds the intervals that contain a point.

use super::entry::Entry;

const MAX_CHAINS: usize = 4;

/// Both ends are included.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

struct Node {
    interval: Interval,
    entry: Entry,
    /// The greatest `high` in the slice that this node is the middle of.
    reach: f64,
}

/// Intervals whose low ends and high ends both ascend. Those that contain a point are next to each other.
#[derive(Default)]
struct Chain {
    lows: Vec<f64>,
    highs: Vec<(f64, Entry)>,
}

/// Bands and thresholds fit into a few chains. The rest are sorted by their low end, and read as a balanced tree.
#[derive(Default)]
pub(super) struct Intervals {
    chains: Vec<Chain>,
    tree: Vec<Node>,
}

impl Intervals {
    pub fn add(&mut self, interval: Interval, entry: Entry) {
        self.tree.push(Node { interval, entry, reach: interval.high });
    }

    /// Must follow the last [`add`](Self::add).
    pub fn build(&mut self) {
        self.tree.sort_by(|a, b| {
            a.interval.low.total_cmp(&b.interval.low).then(a.interval.high.total_cmp(&b.interval.high))
        });
        self.chains.resize_with(MAX_CHAINS, Chain::default);
        self.tree.retain(|&Node { interval: Interval { low, high }, entry, .. }| {
            let fits = |chain: &&mut Chain| chain.highs.last().is_none_or(|(last, _)| *last <= high);
            let Some(chain) = self.chains.iter_mut().find(fits) else { return true };
            chain.lows.push(low);
            chain.highs.push((high, entry));
            false
        });
        self.chains.retain(|chain| !chain.lows.is_empty());
        set_reach(&mut self.tree);
    }

    #[inline]
    pub fn containing(&self, point: f64, visit: &mut impl FnMut(&Entry)) {
        for chain in &self.chains {
            let begun = &chain.highs[..chain.lows.partition_point(|&low| low <= point)];
            begun.iter().rev().take_while(|(high, _)| point <= *high).for_each(|(_, entry)| visit(entry));
        }
        search(&self.tree, point, visit);
    }
}

fn set_reach(nodes: &mut [Node]) -> f64 {
    let (left, [middle, right @ ..]) = nodes.split_at_mut(nodes.len() / 2) else {
        return f64::NEG_INFINITY;
    };
    middle.reach = middle.interval.high.max(set_reach(left)).max(set_reach(right));
    middle.reach
}

fn search(nodes: &[Node], point: f64, visit: &mut impl FnMut(&Entry)) {
    let (left, [middle, right @ ..]) = nodes.split_at(nodes.len() / 2) else { return };
    if middle.reach < point {
        return;
    }
    search(left, point, visit);
    if middle.interval.low <= point {
        if point <= middle.interval.high {
            visit(&middle.entry);
        }
        search(right, point, visit);
    }
}
