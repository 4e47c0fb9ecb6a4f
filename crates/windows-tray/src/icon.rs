//! A glove, drawn here so that the build needs no resource compiler.

use std::sync::OnceLock;
use windows::Win32::UI::WindowsAndMessaging::{CreateIcon, HICON};

const SIDE: usize = 16;
const PICTURE: [&[u8; SIDE]; SIDE] = [
    b"     ##         ",
    b"    #oo#        ",
    b"    #oo#        ",
    b"    #oo###      ",
    b"    #oo#oo###   ",
    b"    #oo#oo#oo## ",
    b" ## #oo#oo#oo#o#",
    b"#oo##oooooooooo#",
    b"#ooo#oooooooooo#",
    b" #ooooooooooooo#",
    b"  #oooooooooooo#",
    b"  #ooooooooooo# ",
    b"   #oooooooooo# ",
    b"    ##########  ",
    b"    #--------#  ",
    b"    ##########  ",
];

pub fn glove() -> HICON {
    static HANDLE: OnceLock<usize> = OnceLock::new();
    let draw = || {
        let blue_green_red_alpha = |mark: &u8| match mark {
            b'#' => [0x28, 0x28, 0x28, 0xff],
            b'o' => [0x3c, 0xb4, 0xff, 0xff],
            b'-' => [0xff; 4],
            _ => [0; 4],
        };
        let colours: Vec<u8> = PICTURE.into_iter().flatten().flat_map(blue_green_red_alpha).collect();
        let (side, mask) = (SIDE as i32, [0; SIDE * SIDE / 8]);
        // SAFETY: the mask has one bit for each pixel, and the colours 32.
        unsafe { CreateIcon(None, side, side, 1, 32, mask.as_ptr(), colours.as_ptr()) }.unwrap_or_default().0 as usize
    };
    HICON(*HANDLE.get_or_init(draw) as _)
}
