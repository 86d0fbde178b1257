//! Writes a layout as BPMN DI.

use super::layout::{Bounds, Layout, Point};
use crate::model::{Kind, Process, ROOT, mark};
use crate::xml::Tag;

const MARGIN: Point = [120, 30];

pub(super) fn draw(process: &Process) -> Tag {
    let layout = Layout::of(process);
    let shifted = |scope: usize, point: Point| {
        let corners = process.ancestry(scope).filter(|&it| it != ROOT).map(|it| layout.nodes[it].corner);
        corners.chain([MARGIN]).fold(point, |[x, y], [dx, dy]| [x + dx, y + dy])
    };
    let placed = |scope, bounds: Bounds| Bounds { corner: shifted(scope, bounds.corner), ..bounds };
    let of_node = |index: usize| placed(process.nodes[index].parent, layout.nodes[index]);
    let of_data = |id: &str| layout.data.get(id).map(|&(scope, bounds)| placed(scope, bounds));
    let drawn = |tag: &str, id: &str| Tag::new(tag).with("id", format!("{id}_di")).with("bpmnElement", id);
    let shape = |id: &str, Bounds { corner: [x, y], size: [width, height] }| {
        drawn("bpmndi:BPMNShape", id).holding([Tag::new("dc:Bounds")
            .with("x", x)
            .with("y", y)
            .with("width", width)
            .with("height", height)])
    };
    let edge = |id: &str, points: Vec<Point>| {
        drawn("bpmndi:BPMNEdge", id)
            .holding(points.into_iter().map(|[x, y]| Tag::new("di:waypoint").with("x", x).with("y", y)))
    };

    let mut plane = Tag::new("bpmndi:BPMNPlane")
        .with("id", format!("{}_plane", process.id()))
        .with("bpmnElement", process.id());
    for (index, node) in process.nodes.iter().enumerate().skip(1) {
        let is_expanded =
            node.is_scope().then(|| process.nodes.iter().skip(1).any(|inner| inner.parent == index));
        let has_marker = matches!(node.kind, Kind::Exclusive).then_some(true);
        plane.children.push(
            shape(&node.label.id, of_node(index))
                .with_some("isExpanded", is_expanded)
                .with_some("isMarkerVisible", has_marker),
        );
    }
    let objects: std::collections::BTreeSet<_> = layout.data.keys().collect();
    plane.children.extend(objects.into_iter().filter_map(|id| Some(shape(id, of_data(id)?))));
    for (flow, route) in
        process.flows.iter().zip(&layout.routes).filter(|(flow, _)| !flow.label.tag.is_empty())
    {
        plane.children.push(edge(
            &flow.label.id,
            route.iter().map(|&point| shifted(process.nodes[flow.source].parent, point)).collect(),
        ));
    }
    for association in process.associations.iter().filter(|association| !association.id.is_empty()) {
        let (own, handler) = (of_node(association.node), process.find(mark(&association.other)).map(of_node));
        let mut points = match (handler, of_data(&association.other)) {
            (Some(handler), _) => {
                vec![own.side([0, 1]), [own.centre()[0], handler.centre()[1]], handler.side([-1, 0])]
            }
            (None, Some(data)) => {
                let [dx, dy] = [0, 1].map(|axis| data.centre()[axis] - own.centre()[axis]);
                let [x, y] = own.side([0, if dy < 0 { -1 } else { 1 }]);
                vec![
                    [x + dx.clamp(-own.size[0] / 3, own.size[0] / 3), y],
                    data.side(if dx.abs() > 120 { [-dx.signum(), 0] } else { [0, -dy.signum()] }),
                ]
            }
            (None, None) => continue,
        };
        if !association.is_outgoing {
            points.reverse();
        }
        plane.children.push(edge(&association.id, points));
    }
    Tag::new("bpmndi:BPMNDiagram")
        .with("xmlns:bpmndi", "http://www.omg.org/spec/BPMN/20100524/DI")
        .with("xmlns:dc", "http://www.omg.org/spec/DD/20100524/DC")
        .with("xmlns:di", "http://www.omg.org/spec/DD/20100524/DI")
        .with("id", format!("{}_diagram", process.id()))
        .with("name", process.title())
        .holding([plane])
}
