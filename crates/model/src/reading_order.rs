//! Puts a tree into the order in which a person reads it, which is often not the order in which its app built it.

use crate::{Control, Rect};

/// Neighbours may overlap by twice this much, as linked buttons share their borders.
const OVERLAP: i32 = 2;

type Placed = (usize, Rect);

/// Sorts `boxes` along one axis, and returns the positions before which no box reaches across.
fn gaps(boxes: &mut [Placed], span: fn(&Rect) -> (i32, i32)) -> Vec<usize> {
    boxes.sort_by_key(|(_, rect)| span(rect).0);
    let mut reached = i32::MIN;
    let is_gap = |(position, (_, rect)): (usize, &Placed)| {
        let (start, end) = span(rect);
        let is_free = position > 0 && start >= reached;
        reached = reached.max(end);
        is_free.then_some(position)
    };
    boxes.iter().enumerate().filter_map(is_gap).collect()
}

/// Orders boxes by the XY-cut: into lines where that is possible, and otherwise the leftmost column comes first.
fn cut(boxes: Vec<Placed>) -> Vec<usize> {
    let (mut ordered, mut pending) = (Vec::new(), vec![boxes]);
    while let Some(mut group) = pending.pop() {
        let mut cuts = gaps(&mut group, |rect| (rect.top, rect.bottom));
        if cuts.is_empty() {
            let is_one_line = group.iter().map(|(_, rect)| rect.top).max() < group.iter().map(|own| own.1.bottom).min();
            cuts = gaps(&mut group, |rect| (rect.left, rect.right));
            // Beside a tall box, the rest may have lines of its own.
            cuts.truncate(if is_one_line { usize::MAX } else { 1 });
        }
        if cuts.is_empty() {
            group.sort_by_key(|(position, _)| *position);
            ordered.extend(group.into_iter().map(|(position, _)| position));
            continue;
        }
        pending.extend(cuts.into_iter().rev().map(|gap| group.split_off(gap)));
        pending.push(group);
    }
    ordered
}

/// A page's own order is its reading order. So is that of siblings whose places are not all known.
fn sorted(controls: &[Control], siblings: Vec<usize>) -> Vec<usize> {
    let is_apart = |own: &usize| controls[*own].internal.hidden || controls[*own].internal.in_popup;
    let (apart, shown): (Vec<_>, Vec<_>) = siblings.iter().partition(|own| is_apart(own));
    let place = |own: usize| {
        let rect = controls[own].rect.filter(|_| !controls[own].internal.in_page)?;
        Some((own, rect.inflate(-OVERLAP.min(rect.width() / 3), -OVERLAP.min(rect.height() / 3))))
    };
    match shown.into_iter().map(place).collect() {
        Some(boxes) => [cut(boxes), apart].concat(),
        None => siblings,
    }
}

/// Reorders the children of each control: from top to bottom, and in each line from left to right.
pub fn in_reading_order(controls: Vec<Control>) -> Vec<Control> {
    let (mut children, mut roots, mut path) = (vec![Vec::new(); controls.len()], Vec::new(), Vec::<usize>::new());
    for (position, control) in controls.iter().enumerate() {
        while path.pop_if(|above| controls[*above].depth >= control.depth).is_some() {}
        path.last().map_or(&mut roots, |parent| &mut children[*parent]).push(position);
        path.push(position);
    }
    let (mut order, mut pending) = (Vec::new(), Vec::from_iter(roots.into_iter().rev()));
    while let Some(position) = pending.pop() {
        order.push(position);
        pending.extend(sorted(&controls, std::mem::take(&mut children[position])).into_iter().rev());
    }
    let mut controls: Vec<_> = controls.into_iter().map(Some).collect();
    order.into_iter().filter_map(|position| controls[position].take()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControlType;
    use crate::control::sample;

    fn order_of(boxes: &[(&str, [i32; 4])]) -> String {
        let placed = |&(name, [x, y, width, height]): &(&str, [i32; 4])| Control {
            rect: Some(Rect::at(x, y, width, height)).filter(|rect| !rect.is_empty()),
            ..sample(1, ControlType::Button, name)
        };
        let tree = [sample(0, ControlType::Window, "")].into_iter().chain(boxes.iter().map(placed)).collect();
        in_reading_order(tree).into_iter().map(|control| control.name).collect()
    }

    #[test]
    fn a_grid_that_was_built_backwards_is_read_line_by_line_after_the_list_beside_it() {
        let form =
            [("e", [200, 40, 90, 30]), ("d", [110, 46, 80, 18]), ("c", [200, 0, 90, 30]), ("b", [110, 6, 80, 18])];
        assert_eq!(order_of(&[&form[..], &[("a", [0, 0, 100, 300])]].concat()), "abcde");
    }

    #[test]
    fn siblings_keep_their_order_where_one_has_no_place() {
        assert_eq!(order_of(&[("a", [0, 50, 9, 9]), ("b", [0; 4]), ("c", [0, 0, 9, 9])]), "abc");
    }
}
