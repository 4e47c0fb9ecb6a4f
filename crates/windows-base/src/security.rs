//! Accounts, groups and access lists.

use crate::os::{OsContext, OsResult, size, text_of};
use crate::process::Process;
use deskglove_model::{Error, Result};
use std::path::Path;
use windows::Win32::Foundation::{ERROR_MEMBER_IN_ALIAS, ERROR_MEMBER_NOT_IN_ALIAS, HLOCAL, LocalFree, WIN32_ERROR};
use windows::Win32::NetworkManagement::NetManagement::*;
use windows::Win32::Security::Authorization::*;
use windows::Win32::Security::*;
use windows::core::{HSTRING, PCWSTR, PWSTR};

/// Memory that the system allocated on the local heap, and that is freed with this value.
struct Local(*mut std::ffi::c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: the pointer is from the local heap, and has no other owner.
        unsafe { LocalFree(Some(HLOCAL(self.0))) };
    }
}

fn parse_sid(text: &str) -> OsResult<Local> {
    let mut sid = PSID::default();
    // SAFETY: the text and the result outlive the call.
    unsafe { ConvertStringSidToSidW(&HSTRING::from(text), &mut sid) }.map(|()| Local(sid.0))
}

pub fn own_sid() -> Result<String> {
    // SAFETY: this class gives a TOKEN_USER, whose SID lies in the same buffer. The text is freed once.
    let read = |start: *const u64| unsafe {
        let mut text = PWSTR::null();
        ConvertSidToStringSidW((*start.cast::<TOKEN_USER>()).User.Sid, &mut text).ok()?;
        let _freed = Local(text.0.cast());
        text.to_string().ok()
    };
    Process::own().and_then(|own| own.ask_token(TokenUser, read)?).ok_or_else(|| Error::failed("this user has no SID"))
}

/// Checks that a text is a SID in numbers, and so is safe in an access list. There, an abbreviation could mean
/// everyone.
pub fn check_sid(text: &str) -> Result<()> {
    let is_plain = text.strip_prefix("S-1-").is_some_and(|rest| rest.split('-').all(|n| n.parse::<u64>().is_ok()));
    if is_plain { Ok(()) } else { Err(Error::invalid("the user", "must be a SID")) }
}

pub struct Descriptor(Local);

impl Descriptor {
    pub fn parse(sddl: &str) -> Result<Self> {
        let (text, mut parsed) = (HSTRING::from(sddl), PSECURITY_DESCRIPTOR::default());
        // SAFETY: the text and the result outlive the call.
        unsafe { ConvertStringSecurityDescriptorToSecurityDescriptorW(&text, SDDL_REVISION_1, &mut parsed, None) }
            .or_fail("cannot make an access list")
            .map(|()| Self(Local(parsed.0)))
    }

    /// The result points into this descriptor, and must not outlive it.
    pub fn raw(&self) -> PSECURITY_DESCRIPTOR {
        PSECURITY_DESCRIPTOR(self.0.0)
    }

    /// The result points into this descriptor, and must not outlive it.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let (length, inherited) = (size::<SECURITY_ATTRIBUTES>(), false.into());
        SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: self.0.0, bInheritHandle: inherited }
    }

    /// Sets these entries on a folder, which keeps those that it inherits and hands all of them down.
    pub fn add_to_folder(&self, folder: &Path) -> Result<()> {
        let (mut list, mut present, mut defaulted) = Default::default();
        let (name, part) = (HSTRING::from(folder), DACL_SECURITY_INFORMATION | UNPROTECTED_DACL_SECURITY_INFORMATION);
        // SAFETY: the list lies in the descriptor, which outlives both calls.
        unsafe {
            GetSecurityDescriptorDacl(self.raw(), &mut present, &mut list, &mut defaulted)
                .and_then(|()| SetNamedSecurityInfoW(&name, SE_FILE_OBJECT, part, None, None, Some(list), None).ok())
        }
        .or_fail(format_args!("cannot set who may change {}", folder.display()))
    }
}

/// Returns a group's name in the language of this Windows, or `None` if this edition lacks the group.
fn group_name(group: &str) -> Option<HSTRING> {
    let sid = parse_sid(group).ok()?;
    let (mut name, mut domain, mut kind) = ([0; 257], [0; 257], SID_NAME_USE::default());
    let (into, from) = (Some(PWSTR(name.as_mut_ptr())), Some(PWSTR(domain.as_mut_ptr())));
    // SAFETY: each buffer's length is passed with it.
    unsafe { LookupAccountSidW(PCWSTR::null(), PSID(sid.0), into, &mut 257, from, &mut 257, &mut kind) }.ok()?;
    Some(text_of(&name).into())
}

/// Adds an account to a local group, or removes it. Both are SIDs. If there is no such group, this does nothing.
pub fn set_membership(group: &str, account: &str, is_member: bool) -> Result<()> {
    let (Some(group), sid) = (group_name(group), parse_sid(account).or_fail("cannot read a SID")?) else {
        return Ok(());
    };
    let member = LOCALGROUP_MEMBERS_INFO_0 { lgrmi0_sid: PSID(sid.0) };
    let change = if is_member { NetLocalGroupAddMembers } else { NetLocalGroupDelMembers };
    // SAFETY: one entry of level 0 is passed, and its SID outlives the call.
    match unsafe { change(PCWSTR::null(), &group, 0, (&raw const member).cast(), 1) } {
        status if [NERR_GroupNotFound, ERROR_MEMBER_IN_ALIAS.0, ERROR_MEMBER_NOT_IN_ALIAS.0].contains(&status) => {
            Ok(())
        }
        status => WIN32_ERROR(status).ok().or_fail(format_args!("cannot change the group {group}")),
    }
}
