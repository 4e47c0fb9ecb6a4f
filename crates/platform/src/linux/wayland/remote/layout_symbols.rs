//! The symbols that the user's keyboard layouts have.

use crate::keysyms::{canonical, keysym_of};
use crate::linux::wayland::compositor::Compositor;
use deskglove_model::keys::Key;
use std::collections::HashMap;
use std::ffi::CString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use xkbcommon_dl::{xkb_context_flags, xkb_keymap_compile_flags, xkb_keymap_format, xkbcommon_option};

const MAX_KEYMAP_BYTES: u32 = 4 << 20;
const MAX_KEYCODE: u32 = 1024;
/// Mutter reaches a key's first three levels: plain, with Shift, and with AltGr.
const MAX_LEVELS: u32 = 3;

/// Maps the symbol that `keysym_of` gives to the one that the layout has for the same character.
pub struct LayoutSymbols(HashMap<u32, u32>);

impl LayoutSymbols {
    pub fn of(compositor: &Compositor) -> Option<Self> {
        compositor.sync().ok()?;
        let (file, size) =
            compositor.listener.announced.lock().keymap.as_ref().map(|(file, size)| (file.try_clone(), *size))?;
        let mut text = vec![0; size.min(MAX_KEYMAP_BYTES) as usize];
        File::from(file.ok()?).read_exact_at(&mut text, 0).ok()?;
        text.retain(|byte| *byte != 0);
        Self::parse(&CString::new(text).ok()?)
    }

    fn parse(text: &CString) -> Option<Self> {
        let (xkb, mut symbols) = (xkbcommon_option()?, HashMap::new());
        // SAFETY: the context and the keymap are checked for null before use and released once. The symbols lie in the
        // keymap, and are read while it lives and only as far as the library has counted.
        unsafe {
            let context =
                std::ptr::NonNull::new((xkb.xkb_context_new)(xkb_context_flags::XKB_CONTEXT_NO_DEFAULT_INCLUDES))?
                    .as_ptr();
            let (format, flags) =
                (xkb_keymap_format::XKB_KEYMAP_FORMAT_TEXT_V1, xkb_keymap_compile_flags::XKB_KEYMAP_COMPILE_NO_FLAGS);
            let keymap = (xkb.xkb_keymap_new_from_string)(context, text.as_ptr(), format, flags);
            (xkb.xkb_context_unref)(context);
            let keymap = std::ptr::NonNull::new(keymap)?.as_ptr();
            for key in 0..=(xkb.xkb_keymap_max_keycode)(keymap).min(MAX_KEYCODE) {
                for layout in 0..(xkb.xkb_keymap_num_layouts_for_key)(keymap, key) {
                    for level in 0..MAX_LEVELS {
                        let mut first = std::ptr::null();
                        if (xkb.xkb_keymap_key_get_syms_by_level)(keymap, key, layout, level, &mut first) > 0 {
                            symbols.insert(canonical(*first), *first);
                        }
                    }
                }
            }
            (xkb.xkb_keymap_unref)(keymap);
        }
        Some(Self(symbols))
    }

    pub fn find(&self, key: Key) -> Option<u32> {
        self.0.get(&keysym_of(key)).copied()
    }
}
