//! The operators of one instance, with what they keep.

use super::group::Groups;
use super::join::Sides;
use super::oldest::Chains;
use super::repeat::Lines;
use super::{Changes, Overflow, check, net};
use crate::plan::{Id, Join, Operator, Plan, Side};
use crate::term::Row;

enum Memory {
    None,
    Join(Sides),
    Oldest(Chains),
    Group(Groups),
    Repeat(Lines),
}

pub(super) struct Network {
    memories: Box<[Memory]>,
    /// What each operator has given, and its reader has yet to take.
    pending: Box<[Changes]>,
}

impl Network {
    /// Its first step gives the solutions that there are without any event.
    pub fn new(plan: &Plan) -> Self {
        let start = |operator: &Operator| match operator {
            Operator::Join(join) if join.takes_oldest => (Memory::Oldest(Chains::default()), Changes::new()),
            Operator::Join(_) => (Memory::Join(Sides::default()), Changes::new()),
            Operator::Group(_) => (Memory::Group(Groups::default()), Changes::new()),
            Operator::Repeat(_) => (Memory::Repeat(Lines::default()), Changes::new()),
            Operator::Constant(rows) => (Memory::None, rows.iter().map(|row| (row.clone(), 1)).collect()),
            _ => (Memory::None, Changes::new()),
        };
        let (memories, pending): (Vec<_>, Vec<_>) = plan.operators.iter().map(start).unzip();
        Self { memories: memories.into(), pending: pending.into() }
    }

    pub fn rows(&self) -> usize {
        let held = |memory: &Memory| match memory {
            Memory::None => 0,
            Memory::Join(sides) => sides.rows,
            Memory::Oldest(chains) => chains.rows,
            Memory::Group(groups) => groups.len(),
            Memory::Repeat(lines) => lines.rows,
        };
        self.memories.iter().map(held).sum()
    }

    pub fn feed(&mut self, rows: &[(Id, Row)], weight: i64) {
        rows.iter().for_each(|(scan, row)| self.pending[*scan].push((row.clone(), weight)));
    }

    /// How what was fed changes the solutions.
    pub fn step(&mut self, plan: &Plan) -> Result<Changes, Overflow> {
        for (id, (operator, memory)) in plan.operators.iter().zip(&mut self.memories).enumerate() {
            let (mut take, mut out) = (|input: Id| std::mem::take(&mut self.pending[input]), Changes::new());
            match (operator, memory) {
                (Operator::Filter(input, condition), _) => {
                    out = take(*input);
                    out.retain(|(row, _)| condition.holds(row));
                }
                (Operator::Map(input, values), _) => {
                    out = take(*input);
                    out.iter_mut()
                        .for_each(|(row, _)| *row = values.iter().map(|it| it.value(row)).collect());
                }
                (Operator::Union([left, right]), _) => {
                    out = take(*left);
                    out.append(&mut take(*right));
                }
                (Operator::Join(join), Memory::Join(sides)) => {
                    let right =
                        if let Side::Changing(right) = join.right { take(right) } else { Changes::new() };
                    sides.apply(join, [take(join.left), right], &mut out)?;
                }
                (
                    Operator::Join(join @ Join { right: Side::Changing(right), .. }),
                    Memory::Oldest(chains),
                ) => {
                    chains.apply(join, [take(join.left), take(*right)], &mut out)?;
                }
                (Operator::Group(group), Memory::Group(groups)) => {
                    groups.apply(group, take(group.input), &mut out)
                }
                (Operator::Repeat(repeat), Memory::Repeat(lines)) => {
                    lines.apply(repeat, take(repeat.input), &mut out)
                }
                _ => continue,
            }
            check(&out)?;
            self.pending[id] = out;
        }
        let mut changes = self.pending.last_mut().map(std::mem::take).unwrap_or_default();
        net(&mut changes);
        Ok(changes)
    }
}
