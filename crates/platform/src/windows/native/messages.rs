//! Every message that the native reader and actor may send. Nothing outside this file can make another.

use windows::Win32::UI::{Controls, WindowsAndMessaging as User};

/// A message whose parameters are numbers.
#[derive(Clone, Copy)]
pub struct Plain(u32);
/// A message that points into this process. The system copies the data.
#[derive(Clone, Copy)]
pub struct Copied(u32);
/// A message that points into the control's own process.
#[derive(Clone, Copy)]
pub struct Remote(u32);

macro_rules! allow {
    ($kind:ident from $($module:ident: $($name:ident)*;)*) => {
        impl $kind {
            pub fn code(self) -> u32 {
                self.0
            }
        }
        $($(pub const $name: $kind = $kind($module::$name);)*)*
    };
}

/// The `windows` crate lacks this message.
#[allow(non_snake_case)]
mod Trackbar {
    pub const TBM_GETPOS: u32 = super::User::WM_USER;
}

allow! { Plain from
    User: WM_COMMAND WM_GETOBJECT WM_GETTEXTLENGTH WM_HSCROLL WM_VSCROLL BM_CLICK BM_GETCHECK BM_SETCHECK
        CB_GETCOUNT CB_GETCURSEL CB_GETDROPPEDSTATE CB_GETLBTEXTLEN CB_SETCURSEL CB_SHOWDROPDOWN
        LB_GETCOUNT LB_GETCURSEL LB_GETSEL LB_GETTEXTLEN LB_GETTOPINDEX LB_SETCURSEL LB_SETTOPINDEX
        SBM_GETPOS SBM_SETPOS SBM_SETRANGEREDRAW;
    Controls: EM_GETPASSWORDCHAR EM_SETREADONLY EM_SETSEL HDM_GETITEMCOUNT
        LVM_ENSUREVISIBLE LVM_GETCOUNTPERPAGE LVM_GETEXTENDEDLISTVIEWSTYLE LVM_GETHEADER LVM_GETITEMCOUNT
        LVM_GETITEMSTATE LVM_GETTOPINDEX LVM_GETVIEW LVM_MAPIDTOINDEX LVM_MAPINDEXTOID LVM_SETVIEW
        PBM_GETPOS PBM_GETRANGE SB_GETPARTS SB_GETTEXTLENGTHW SB_ISSIMPLE TB_BUTTONCOUNT TB_CHECKBUTTON TB_ENABLEBUTTON
        TBM_GETRANGEMAX TBM_GETRANGEMIN TBM_SETPOS TCM_GETCURSEL TCM_GETITEMCOUNT TCM_SETCURFOCUS
        TVM_ENSUREVISIBLE TVM_EXPAND TVM_GETNEXTITEM TVM_GETVISIBLECOUNT TVM_SELECTITEM;
    Trackbar: TBM_GETPOS;
}

allow! { Copied from
    User: WM_GETTEXT WM_SETTEXT CB_GETLBTEXT LB_GETITEMRECT LB_GETTEXT SBM_GETRANGE;
    Controls: EM_GETSEL EM_REPLACESEL;
}

allow! { Remote from
    Controls: HDM_GETITEMRECT HDM_GETITEMW LVM_GETITEMRECT LVM_GETITEMTEXTW LVM_SETITEMSTATE SB_GETRECT SB_GETTEXTW
        TB_GETBUTTONINFOW TB_GETITEMRECT TCM_GETITEMRECT TCM_GETITEMW TVM_GETITEMRECT TVM_GETITEMW
        LVM_SETITEMTEXTW SB_SETTEXTW TB_SETBUTTONINFOW TCM_SETITEMW TVM_SETITEMW;
}
