//! Places the nodes of a scope on a grid, left to right. Flows that are not straight run in the gaps between its cells.

use hashbrown::{HashMap, HashSet};

use crate::model::{Kind, Node, Process, ROOT};

pub(super) type Point = [i64; 2];

const GAP: i64 = 50;
/// The room above a row for the data objects of its tasks.
const DATA_HEIGHT: i64 = 100;
pub(super) const DATA_SIZE: Point = [36, 50];
const EVENT_SIZE: Point = [36, 36];

#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    pub corner: Point,
    pub size: Point,
}

impl Bounds {
    pub fn centre(self) -> Point {
        [0, 1].map(|axis| self.corner[axis] + self.size[axis] / 2)
    }

    /// The middle of the side that faces that way.
    pub fn side(self, [dx, dy]: Point) -> Point {
        let [x, y] = self.centre();
        [x + dx * self.size[0] / 2, y + dy * self.size[1] / 2]
    }
}

/// Positions are relative to the corner of each element's own scope.
pub(super) struct Layout<'a> {
    process: &'a Process,
    members: Vec<Vec<usize>>,
    pub nodes: Vec<Bounds>,
    pub routes: Vec<Vec<Point>>,
    /// Each data object, with the scope that it is drawn in.
    pub data: HashMap<&'a str, (usize, Bounds)>,
}

struct Grid {
    /// By node, its column and row.
    cells: HashMap<usize, [usize; 2]>,
    taken: HashSet<[usize; 2]>,
    /// By axis and index, where a column or row starts and ends.
    spans: [Vec<[i64; 2]>; 2],
}

impl Grid {
    /// Whether the cells from one to the other are free, but for those two.
    fn is_clear(&self, from: [usize; 2], to: [usize; 2]) -> bool {
        let [columns, rows] = [0, 1].map(|axis| from[axis].min(to[axis])..=from[axis].max(to[axis]));
        columns
            .flat_map(|column| rows.clone().map(move |row| [column, row]))
            .all(|cell| cell == from || cell == to || !self.taken.contains(&cell))
    }
}

impl<'a> Layout<'a> {
    pub fn of(process: &'a Process) -> Self {
        let mut members = vec![Vec::new(); process.nodes.len()];
        let placed = process
            .nodes
            .iter()
            .enumerate()
            .skip(1)
            .filter(|(_, node)| !matches!(node.kind, Kind::Boundary(_)));
        placed.for_each(|(index, node)| members[node.parent].push(index));
        let (nodes, routes) =
            (vec![Bounds::default(); process.nodes.len()], vec![Vec::new(); process.flows.len()]);
        let mut layout = Self { process, members, nodes, routes, data: HashMap::new() };
        layout.scope(ROOT);
        layout
    }

    fn host_of(&self, node: usize) -> usize {
        if let Kind::Boundary(host) = self.process.nodes[node].kind { host } else { node }
    }

    fn size_of(&mut self, index: usize) -> Point {
        let node = &self.process.nodes[index];
        let least_width = 44 * self.process.boundaries(index).count() as i64 + 12;
        match node {
            _ if !self.members[index].is_empty() => {
                let [width, height] = self.scope(index);
                [width.max(least_width), height]
            }
            _ if node.is_event() => EVENT_SIZE,
            _ if node.is_gateway() => [50, 50],
            _ => [least_width.max(if node.label.name.len() > 45 { 140 } else { 110 }), 80],
        }
    }

    /// A node comes after all that lead to it, in the highest of their rows that has room.
    fn cells(&self, scope: usize) -> Grid {
        let (process, members) = (self.process, &self.members[scope]);
        let followers = |node: usize| {
            let flows = process.exits(node).map(|flow| &process.flows[flow]).filter(|flow| !flow.is_back);
            flows
                .map(move |flow| (self.host_of(flow.target), flow.source != node))
                .chain(process.nodes[node].handler.map(|handler| (handler, true)))
        };
        let mut waits = HashMap::<usize, usize>::new();
        members
            .iter()
            .flat_map(|&node| followers(node))
            .for_each(|(next, _)| *waits.entry(next).or_default() += 1);
        let mut ready: Vec<_> =
            members.iter().rev().copied().filter(|node| !waits.contains_key(node)).collect();
        let (mut grid, mut wanted) = (
            Grid { cells: HashMap::new(), taken: HashSet::new(), spans: Default::default() },
            HashMap::new(),
        );
        let (mut rest, mut rows) = (members.iter().copied(), 0);
        while let Some(node) = ready.pop().or_else(|| rest.next()) {
            if grid.cells.contains_key(&node) {
                continue;
            }
            let [column, first] = wanted.get(&node).copied().unwrap_or([0, rows]);
            let row = (first..).find(|&row| !grid.taken.contains(&[column, row])).unwrap_or(first);
            grid.cells.insert(node, [column, row]);
            grid.taken.insert([column, row]);
            rows = rows.max(row + 1);
            for (next, is_aside) in followers(node).collect::<Vec<_>>().into_iter().rev() {
                let row = row + usize::from(is_aside);
                wanted
                    .entry(next)
                    .and_modify(|[its, its_row]: &mut [usize; 2]| {
                        (*its, *its_row) = ((*its).max(column + 1), (*its_row).min(row))
                    })
                    .or_insert([column + 1, row]);
                let left = waits.entry(next).and_modify(|count| *count -= 1).or_default();
                ready.extend((*left == 0).then_some(next));
            }
        }
        grid
    }

    /// Returns its size.
    fn scope(&mut self, scope: usize) -> Point {
        let (process, members, mut grid) = (self.process, self.members[scope].clone(), self.cells(scope));
        let mut data = HashMap::<usize, Vec<&str>>::new();
        for association in process.associations.iter().filter(|it| grid.cells.contains_key(&it.node)) {
            if self.data.try_insert(&association.other, Default::default()).is_ok() {
                data.entry(association.node).or_default().push(&association.other);
            }
        }
        let (mut extents, mut headroom) = ([Vec::new(), Vec::new()], HashSet::new());
        for &node in &members {
            let (cell, size, objects) =
                (grid.cells[&node], self.size_of(node), data.get(&node).map_or(0, Vec::len) as i64);
            self.nodes[node].size = size;
            let has_labels = process.exits(node).any(|flow| process.flows[flow].label.name.len() > 6);
            for (axis, needed) in
                [size[0].max(100 * objects).max(if has_labels { 170 } else { 70 }), size[1].max(80)]
                    .into_iter()
                    .enumerate()
            {
                let all: &mut Vec<i64> = &mut extents[axis];
                all.resize(all.len().max(cell[axis] + 1), 0);
                all[cell[axis]] = all[cell[axis]].max(needed);
            }
            headroom.extend((objects > 0).then_some(cell[1]));
        }
        let mut size = [GAP; 2];
        for (axis, extents) in extents.iter().enumerate() {
            for (index, extent) in extents.iter().enumerate() {
                let start = size[axis] + if axis == 1 && headroom.contains(&index) { DATA_HEIGHT } else { 0 };
                grid.spans[axis].push([start, start + extent]);
                size[axis] = start + extent + GAP + 20 * axis as i64;
            }
        }
        for &node in &members {
            let (cell, bounds) = (grid.cells[&node], &mut self.nodes[node]);
            bounds.corner =
                [0, 1].map(|axis| (grid.spans[axis][cell[axis]].iter().sum::<i64>() - bounds.size[axis]) / 2);
            let ([x, bottom], right) = (bounds.side([0, 1]), bounds.side([1, 0])[0]);
            for (place, (boundary, _)) in (0..).zip(process.boundaries(node)) {
                self.nodes[boundary] =
                    Bounds { corner: [right - 44 * (place + 1), bottom - 18], size: EVENT_SIZE };
            }
            let objects = data.remove(&node).unwrap_or_default();
            for (place, id) in (0..).zip(&objects) {
                let corner = [
                    x + 100 * place - 50 * (objects.len() as i64 - 1) - 18,
                    grid.spans[1][cell[1]][0] - DATA_HEIGHT - 10,
                ];
                self.data.insert(id, (scope, Bounds { corner, size: DATA_SIZE }));
            }
        }
        members
            .iter()
            .flat_map(|&node| process.exits(node))
            .for_each(|flow| self.routes[flow] = self.route(flow, &grid));
        size
    }

    fn route(&self, index: usize, grid: &Grid) -> Vec<Point> {
        let flow = &self.process.flows[index];
        let ([from, to], [source, target]) = (
            [flow.source, flow.target].map(|node| grid.cells[&self.host_of(node)]),
            [flow.source, flow.target].map(|node| self.nodes[node]),
        );
        let [first, second]: [&Node; 2] = [flow.source, flow.target].map(|node| &self.process.nodes[node]);
        let (is_boundary, down, is_ahead) = (
            matches!(first.kind, Kind::Boundary(_)),
            (to[1] as i64 - from[1] as i64).signum(),
            to[0] > from[0],
        );
        let can_turn_at = |corner| {
            is_ahead
                && !grid.taken.contains(&corner)
                && grid.is_clear(from, corner)
                && grid.is_clear(corner, to)
        };
        let (entry, exit) = (target.side([-1, 0]), source.side([1, 0]));
        if is_ahead && down == 0 && !is_boundary && grid.is_clear(from, to) {
            return vec![exit, entry];
        }
        if (first.is_gateway() && down != 0 || is_boundary && down > 0) && can_turn_at([from[0], to[1]]) {
            return vec![source.side([0, down]), [source.centre()[0], entry[1]], entry];
        }
        if second.is_gateway() && down != 0 && !is_boundary && can_turn_at([to[0], from[1]]) {
            return vec![exit, [target.centre()[0], exit[1]], target.side([0, -down])];
        }
        // Neighbouring flows keep apart in a gap.
        let shift = index as i64 % 3 * 7;
        let (below, before) = (grid.spans[1][from[1]][1] + 32 + shift, grid.spans[0][to[0]][0] - 18 - shift);
        let start = vec![source.side([0, 1]), [source.centre()[0], below]];
        match () {
            () if down <= 0
                && second.is_gateway()
                && grid.is_clear(to, [to[0], from[1] + 1])
                && flow.source != flow.target =>
            {
                [start, vec![[target.centre()[0], below], target.side([0, 1])]].concat()
            }
            () if to[0] == from[0] + 1 && !is_boundary => {
                vec![exit, [before, exit[1]], [before, entry[1]], entry]
            }
            () => [start, vec![[before, below], [before, entry[1]], entry]].concat(),
        }
    }
}
