//! Spreads the partitions evenly, and moves as few as that takes.

use std::collections::BTreeMap;

use crate::directory::Directory;
use crate::entry::NodeId;

/// Each partition that is to go elsewhere than it is bound for.
pub(super) fn moves(directory: &Directory) -> Vec<(u16, NodeId)> {
    let staying = || directory.members.iter().filter(|(_, member)| !member.is_draining).map(|(id, _)| *id);
    let bound = || directory.seats.iter().map(|seat| (seat.heir.or(seat.owner), seat.owner));
    plan(staying(), bound())
}

/// `seats` has the node that each is bound for, and its owner.
fn plan(
    nodes: impl Iterator<Item = NodeId>,
    seats: impl Iterator<Item = (Option<NodeId>, Option<NodeId>)>,
) -> Vec<(u16, NodeId)> {
    let (mut shares, mut loose, mut moves) =
        (nodes.map(|node| (node, Vec::new())).collect::<BTreeMap<_, _>>(), Vec::new(), BTreeMap::new());
    for (partition, (bound, owner)) in (0..).zip(seats) {
        match bound.and_then(|node| shares.get_mut(&node)) {
            // Those that have yet to arrive are given up first.
            Some(share) if bound == owner => share.insert(0, partition),
            Some(share) => share.push(partition),
            None => loose.push(partition),
        }
    }
    while let Some((&least, count)) =
        shares.iter().map(|(node, share)| (node, share.len())).min_by_key(|(_, count)| *count)
    {
        let most =
            shares.values_mut().max_by_key(|share| share.len()).filter(|share| share.len() > count + 1);
        let Some(partition) = loose.pop().or_else(|| most?.pop()) else { break };
        shares.entry(least).or_default().push(partition);
        moves.insert(partition, least);
    }
    moves.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_only_the_surplus_moves() {
        let mut owners = [None; 12];
        for (nodes, moved) in [
            (&[1][..], 12),
            (&[1, 2], 6),
            (&[1, 2, 3], 4),
            (&[1, 2, 3], 0),
            (&[2, 3], 4),
            (&[2, 3, 4, 5, 6], 6),
            (&[], 0),
        ] {
            let moves = plan(nodes.iter().copied(), owners.iter().map(|&owner| (owner, owner)));
            assert_eq!(moves.len(), moved, "{nodes:?}");
            moves.into_iter().for_each(|(partition, to)| owners[usize::from(partition)] = Some(to));
            let share = |node: &u64| owners.iter().filter(|owner| **owner == Some(*node)).count();
            assert!(
                nodes
                    .iter()
                    .all(|node| (12 / nodes.len()..=12_usize.div_ceil(nodes.len())).contains(&share(node)))
            );
        }
    }
}
