//! Which key, with which modifiers, gives which symbol in the active XKB layout.

use super::{Display, OrFail};
use crate::keysyms::canonical;
use deskglove_model::Result;
use std::collections::HashMap;
use x11rb::protocol::xkb::{self, ConnectionExt as _, GetMapReply, KeySymMap, MapPart};
use x11rb::protocol::xproto::{Keycode, ModMask};
use xkeysym::{Keysym, key};

pub const CORE_KEYBOARD: u16 = 0x100;

#[derive(Debug, Clone, Copy)]
pub struct Stroke {
    pub keycode: Keycode,
    /// The modifier bits that select the symbol on that key.
    pub level_mask: u16,
}

pub struct Keymap {
    strokes: HashMap<u32, Stroke>,
    /// A key for each modifier bit that is set by holding a key.
    holding_keys: Vec<(u16, Keycode)>,
    /// Keys without any symbol.
    pub spare: Vec<Keycode>,
}

/// Returns the key's type and symbols in layout `group`.
fn in_group(key: &KeySymMap, group: u8) -> Option<(u8, &[u32])> {
    let group = usize::from(group.checked_rem(key.group_info & 0xf)?);
    Some((*key.kt_index.get(group)?, key.syms.chunks(usize::from(key.width.max(1))).nth(group)?))
}

impl Keymap {
    /// `locked` are the modifier bits that stay locked while typing, such as Num Lock.
    pub fn read(display: &Display, group: u8, locked: u16) -> Result<Self> {
        let parts = MapPart::KEY_TYPES | MapPart::KEY_SYMS | MapPart::MODIFIER_MAP;
        let (none, no_mods) = (MapPart::from(0u16), xkb::VMod::from(0u16));
        let map = display.connection.xkb_get_map(
            CORE_KEYBOARD,
            parts,
            none,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            0,
            no_mods,
            0,
            0,
            0,
            0,
            0,
            0,
        );
        Ok(Self::from_reply(map.x11()?.reply().x11()?, group, locked))
    }

    fn from_reply(reply: GetMapReply, group: u8, locked: u16) -> Self {
        let types = reply.map.types_rtrn.unwrap_or_default();
        let keys: Vec<_> = (reply.first_key_sym..=u8::MAX).zip(reply.map.syms_rtrn.unwrap_or_default()).collect();
        let modifier_map = reply.map.modmap_rtrn.unwrap_or_default();
        let bits_of =
            |keycode| modifier_map.iter().find(|entry| entry.keycode == keycode).map(|entry| u16::from(entry.mods));

        let holding_key = |keysym: u32| {
            let has_it = |key| in_group(key, group).is_some_and(|(_, symbols)| symbols.first() == Some(&keysym));
            keys.iter().filter(|(_, key)| has_it(key)).find_map(|(keycode, _)| Some((bits_of(*keycode)?, *keycode)))
        };
        let shift = holding_key(key::Shift_L).filter(|(bits, _)| *bits == u16::from(ModMask::SHIFT));
        let holding_keys: Vec<_> = shift.into_iter().chain(holding_key(key::ISO_Level3_Shift)).collect();

        // The masks with the fewest modifiers come first, so that the plainest way to type a symbol wins.
        let mut masks = vec![0];
        for (bits, _) in &holding_keys {
            masks.extend(masks.clone().into_iter().map(|mask| mask | bits));
        }
        let mut strokes = HashMap::new();
        for level_mask in masks {
            for (keycode, key) in &keys {
                let Some((type_index, symbols)) = in_group(key, group) else { continue };
                let Some(key_type) = types.get(usize::from(type_index)) else { continue };
                let relevant = (level_mask | locked) & u16::from(key_type.mods_mask);
                let entry = key_type.map.iter().find(|entry| entry.active && u16::from(entry.mods_mask) == relevant);
                if let Some(&keysym) = symbols.get(entry.map_or(0, |entry| usize::from(entry.level))) {
                    // Toolkits read Shift with a keypad key as a shortcut, not as a digit.
                    if level_mask == 0 || !Keysym::new(keysym).is_keypad_key() {
                        strokes.entry(canonical(keysym)).or_insert(Stroke { keycode: *keycode, level_mask });
                    }
                }
            }
        }
        let is_spare = |(keycode, key): &&(Keycode, KeySymMap)| {
            key.syms.iter().all(|sym| *sym == 0) && bits_of(*keycode).is_none()
        };
        Self { strokes, holding_keys, spare: keys.iter().filter(is_spare).map(|(keycode, _)| *keycode).collect() }
    }

    pub fn stroke(&self, keysym: u32) -> Option<Stroke> {
        self.strokes.get(&keysym).copied()
    }

    pub fn keys_holding(&self, level_mask: u16) -> impl Iterator<Item = Keycode> {
        self.holding_keys.iter().filter(move |(bits, _)| bits & level_mask != 0).map(|(_, keycode)| *keycode)
    }
}
