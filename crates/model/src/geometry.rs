//! Points and rectangles. Arithmetic saturates, because apps report extreme coordinates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

/// `right` and `bottom` lie just outside.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rect {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

impl Rect {
    pub fn at(x: i32, y: i32, width: i32, height: i32) -> Self {
        Self { left: x, top: y, right: x.saturating_add(width), bottom: y.saturating_add(height) }
    }

    pub fn around(point: Point, radius: i32) -> Self {
        Self::at(point.x.saturating_sub(radius), point.y.saturating_sub(radius), 2 * radius + 1, 2 * radius + 1)
    }

    pub fn width(&self) -> i32 {
        self.right.saturating_sub(self.left).max(0)
    }

    pub fn height(&self) -> i32 {
        self.bottom.saturating_sub(self.top).max(0)
    }

    pub fn area(&self) -> i64 {
        i64::from(self.width()) * i64::from(self.height())
    }

    pub fn is_empty(&self) -> bool {
        self.area() == 0
    }

    pub fn center(&self) -> Point {
        Point { x: self.left + self.width() / 2, y: self.top + self.height() / 2 }
    }

    pub fn contains(&self, point: Point) -> bool {
        (self.left..self.right).contains(&point.x) && (self.top..self.bottom).contains(&point.y)
    }

    pub fn intersect(&self, other: &Rect) -> Option<Rect> {
        let shared = Rect {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        };
        (!shared.is_empty()).then_some(shared)
    }

    /// Grows the rectangle on each side, or shrinks it if the amounts are negative.
    pub fn inflate(&self, x: i32, y: i32) -> Rect {
        Rect {
            left: self.left.saturating_sub(x),
            top: self.top.saturating_sub(y),
            right: self.right.saturating_add(x),
            bottom: self.bottom.saturating_add(y),
        }
    }

    pub fn translate(&self, x: i32, y: i32) -> Rect {
        Self::at(self.left.saturating_add(x), self.top.saturating_add(y), self.width(), self.height())
    }

    /// How many rows the two share. It is negative by the number of rows between them if they share none.
    pub fn shared_rows(&self, other: &Rect) -> i32 {
        self.bottom.min(other.bottom).saturating_sub(self.top.max(other.top))
    }

    /// How many columns lie between the two. It is negative by the number that they share, if they share any.
    pub fn columns_between(&self, other: &Rect) -> i32 {
        self.left.max(other.left).saturating_sub(self.right.min(other.right))
    }

    pub fn union(&self, other: &Rect) -> Rect {
        Rect {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }
}
