//! WMI, as plain data. Each call runs on a thread of its own, since WMI cannot time most of them out.

#![cfg(windows)]
#![allow(unsafe_code, reason = "COM has no safe interface")]

use deskglove_model::error::Cause;
use deskglove_model::{Budget, Dispatched, Error, Result};
use deskglove_windows_base::bounded;
use deskglove_windows_base::os::{OsResult, failure, milliseconds};
use parking_lot::Mutex;
use std::time::Duration;
use tracing::debug;
use windows::Win32::System::Com::*;
use windows::Win32::System::Ole::{SafeArrayCreateVector, SafeArrayPutElement};
use windows::Win32::System::Rpc::{RPC_C_AUTHN_WINNT, RPC_C_AUTHZ_NONE};
use windows::Win32::System::Variant::*;
use windows::Win32::System::Wmi::*;
use windows::core::{BSTR, HRESULT, HSTRING, IUnknown, PCWSTR, Param};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OBJECTS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Flag(bool),
    /// A number of up to 32 bits. WMI passes larger ones, dates and references as text.
    Number(i32),
    Text(String),
    Bytes(Vec<u8>),
    Numbers(Vec<i32>),
    Texts(Vec<String>),
}

pub type Names = &'static [&'static str];
pub type Fields = Vec<(&'static str, Value)>;

/// A copy of a WMI object, with only the properties that were asked for.
#[derive(Debug, Clone)]
pub struct Object {
    pub path: String,
    class: String,
    fields: Fields,
}

impl Object {
    pub fn get(&self, name: &str) -> &Value {
        self.fields.iter().find(|(own, _)| *own == name).map_or(&Value::Null, |(_, value)| value)
    }

    pub fn text(&self, name: &str) -> &str {
        if let Value::Text(text) = self.get(name) { text } else { "" }
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        if let Value::Number(number) = self.get(name) { Some(*number as u32) } else { None }
    }

    pub fn is(&self, name: &str) -> bool {
        *self.get(name) == Value::Flag(true)
    }

    pub fn reference(&self) -> Value {
        Value::Text(self.path.clone())
    }
}

/// # Safety
/// `array` must be a live array of one dimension, whose items are of type `T`.
unsafe fn items<'a, T>(array: *const SAFEARRAY) -> &'a [T] {
    // SAFETY: the caller vouches for the array.
    unsafe {
        let filled = array.as_ref().filter(|array| array.cDims == 1 && !array.pvData.is_null());
        filled.map_or(&[], |array| std::slice::from_raw_parts(array.pvData.cast(), array.rgsabound[0].cElements as _))
    }
}

fn value_of(variant: &VARIANT) -> Value {
    let text = |text: &BSTR| String::from_utf16_lossy(text);
    // SAFETY: each member is read only under the type that says it is the one set.
    unsafe {
        let (kind, content) = (variant.Anonymous.Anonymous.vt, &variant.Anonymous.Anonymous.Anonymous);
        match (VARENUM(kind.0 & !VT_ARRAY.0), kind.0 & VT_ARRAY.0 != 0) {
            (VT_BOOL, false) => Value::Flag(content.boolVal.as_bool()),
            (VT_UI1, false) => Value::Number(content.bVal.into()),
            (VT_I2, false) => Value::Number(content.iVal.into()),
            (VT_I4 | VT_UI4, false) => Value::Number(content.lVal),
            (VT_BSTR, false) => Value::Text(text(&content.bstrVal)),
            (VT_UI1, true) => Value::Bytes(items(content.parray).into()),
            (VT_I4, true) => Value::Numbers(items(content.parray).into()),
            (VT_BSTR, true) => Value::Texts(items(content.parray).iter().map(text).collect()),
            _ => Value::Null,
        }
    }
}

/// # Safety
/// Each item must point to a value of that kind, or for a string, be the string.
unsafe fn array(kind: VARENUM, items: impl ExactSizeIterator<Item = *const std::ffi::c_void>) -> OsResult<VARIANT> {
    let mut variant = VARIANT::default();
    // SAFETY: the variant owns the new array, which copies each item that the caller vouches for.
    unsafe {
        let (array, content) = (SafeArrayCreateVector(kind, 0, items.len() as u32), &mut *variant.Anonymous.Anonymous);
        (content.vt, content.Anonymous.parray) = (VT_ARRAY | kind, array);
        (0..).zip(items).try_for_each(|(position, item)| SafeArrayPutElement(array, &position, item))?;
    }
    Ok(variant)
}

fn variant_of(value: &Value) -> OsResult<VARIANT> {
    match value {
        Value::Null => Ok(VARIANT::default()),
        Value::Flag(flag) => Ok((*flag).into()),
        Value::Number(number) => Ok((*number).into()),
        Value::Text(text) => Ok(BSTR::from(text).into()),
        // SAFETY: the items are bytes.
        Value::Bytes(bytes) => unsafe { array(VT_UI1, bytes.iter().map(|byte| std::ptr::from_ref(byte).cast())) },
        // SAFETY: the items are numbers of 32 bits.
        Value::Numbers(all) => unsafe { array(VT_I4, all.iter().map(|number| std::ptr::from_ref(number).cast())) },
        Value::Texts(texts) => {
            let texts: Vec<_> = texts.iter().map(BSTR::from).collect();
            // SAFETY: the items are strings, which outlive the call.
            unsafe { array(VT_BSTR, texts.iter().map(|text| text.as_ptr().cast())) }
        }
    }
}

fn read(object: &IWbemClassObject, names: Names) -> OsResult<Object> {
    let get = |name: &str| {
        let mut variant = VARIANT::default();
        // SAFETY: the name and the variant outlive the call.
        unsafe { object.Get(&HSTRING::from(name), 0, &mut variant, None, None) }.map(|()| value_of(&variant))
    };
    let text = |name| if let Ok(Value::Text(text)) = get(name) { text } else { String::new() };
    let fields = names.iter().map(|name| Ok((*name, get(name)?))).collect::<OsResult<_>>()?;
    Ok(Object { path: text("__PATH"), class: text("__CLASS"), fields })
}

fn fill(object: IWbemClassObject, fields: &Fields) -> OsResult<IWbemClassObject> {
    for (name, value) in fields {
        // SAFETY: the name and the variant outlive the call.
        unsafe { object.Put(&HSTRING::from(*name), 0, &variant_of(value)?, 0) }?;
    }
    Ok(object)
}

/// Lets WMI's providers do their work as the caller. This fails harmlessly for an object that is no proxy.
fn allow_impersonation(proxy: impl Param<IUnknown>) {
    let (level, impersonation) = (RPC_C_AUTHN_LEVEL_CALL, RPC_C_IMP_LEVEL_IMPERSONATE);
    // SAFETY: no identity is passed.
    let _ = unsafe {
        CoSetProxyBlanket(
            proxy,
            RPC_C_AUTHN_WINNT,
            RPC_C_AUTHZ_NONE,
            PCWSTR::null(),
            level,
            impersonation,
            None,
            EOAC_NONE,
        )
    };
}

#[derive(Clone)]
struct Connection(IWbemServices);

// SAFETY: it is made and used only in the multithreaded apartment, whose objects any thread may call.
unsafe impl Send for Connection {}

impl Connection {
    fn open(namespace: &str) -> OsResult<Self> {
        debug!(namespace, "connecting to WMI");
        let (none, bounded) = (BSTR::new(), WBEM_FLAG_CONNECT_USE_MAX_WAIT.0);
        // SAFETY: the strings outlive the calls. The apartment is kept for good, and with it the connection.
        unsafe {
            CoIncrementMTAUsage()?;
            let locator: IWbemLocator = CoCreateInstance(&WbemLocator, None, CLSCTX_INPROC_SERVER)?;
            let services = locator.ConnectServer(&namespace.into(), &none, &none, &none, bounded, &none, None)?;
            allow_impersonation(&services);
            Ok(Self(services))
        }
    }

    fn object(&self, path: &str) -> OsResult<IWbemClassObject> {
        let mut object = None;
        // SAFETY: the path and the result outlive the call.
        unsafe { self.0.GetObject(&path.into(), WBEM_FLAG_RETURN_WBEM_COMPLETE, None, Some(&mut object), None) }?;
        object.ok_or(HRESULT(WBEM_E_NOT_FOUND.0).into())
    }

    fn query(&self, query: &str, names: Names) -> OsResult<Vec<Object>> {
        let flags = WBEM_FLAG_FORWARD_ONLY | WBEM_FLAG_RETURN_IMMEDIATELY;
        // SAFETY: the strings outlive the call.
        let (rows, mut found) = (unsafe { self.0.ExecQuery(&"WQL".into(), &query.into(), flags, None) }?, Vec::new());
        allow_impersonation(&rows);
        while found.len() < MAX_OBJECTS {
            let mut row = [None];
            // SAFETY: the number of places is passed with them.
            let status = unsafe { rows.Next(milliseconds(TIMEOUT) as i32, &mut row, &mut 0) };
            match row {
                [Some(object)] => found.push(read(&object, names)?),
                _ if status.0 == WBEM_S_TIMEDOUT.0 => return Err(HRESULT(WBEM_E_TIMED_OUT.0).into()),
                _ => return status.ok().map(|()| found),
            }
        }
        Err(HRESULT(WBEM_E_QUOTA_VIOLATION.0).into())
    }

    fn call(&self, target: &Object, method: &str, arguments: &Fields, results: Names) -> OsResult<Object> {
        let (mut signature, mut outcome, flags) = (None, None, WBEM_FLAG_RETURN_WBEM_COMPLETE);
        // SAFETY: the strings and the results outlive the calls.
        unsafe {
            self.object(&target.class)?.GetMethod(&HSTRING::from(method), 0, &mut signature, std::ptr::null_mut())?;
            let given = signature.map(|class| fill(class.SpawnInstance(0)?, arguments)).transpose()?;
            let path = BSTR::from(&target.path);
            self.0.ExecMethod(&path, &method.into(), flags, None, given.as_ref(), Some(&mut outcome), None)?;
        }
        read(&outcome.ok_or(HRESULT(WBEM_E_FAILED.0))?, results)
    }
}

fn embedded(object: IWbemClassObject, fields: &Fields) -> OsResult<Value> {
    // SAFETY: the call takes only interfaces and constants.
    let text = unsafe {
        let writer: IWbemObjectTextSrc = CoCreateInstance(&WbemObjectTextSrc, None, CLSCTX_INPROC_SERVER)?;
        writer.GetText(0, &fill(object, fields)?, WMI_OBJ_TEXT_CIM_DTD_2_0.0 as u32, None)?
    };
    Ok(Value::Text(String::from_utf16_lossy(&text)))
}

pub fn is_missing_namespace(error: &Error) -> bool {
    error.details.os_code == Some((WBEM_E_INVALID_NAMESPACE.0 as u32).into())
}

pub fn is_denied(error: &Error) -> bool {
    error.details.os_code.is_some_and(|code| code == i64::from(WBEM_E_ACCESS_DENIED.0 as u32) || code == 5)
}

pub struct Namespace {
    name: &'static str,
    connection: Mutex<Option<Connection>>,
}

impl Namespace {
    pub const fn new(name: &'static str) -> Self {
        Self { name, connection: Mutex::new(None) }
    }

    /// Runs one call. A call that fails is not repeated, but the next one connects anew, since WMI may have restarted.
    fn run<T: Send + 'static>(
        &'static self,
        what: &str,
        work: impl FnOnce(&Connection) -> OsResult<T> + Send + 'static,
    ) -> Result<T> {
        let connected = move || {
            let known = self.connection.lock().clone();
            let connection = known.map_or_else(|| Connection::open(self.name), Ok)?;
            let outcome = work(&connection);
            if let Err(error) = &outcome {
                debug!(code = %error.code(), "a WMI call failed, so its connection is dropped");
            }
            *self.connection.lock() = outcome.is_ok().then_some(connection);
            outcome
        };
        let silence = || {
            Error::failed(format!("WMI did not {what} within {TIMEOUT:?}"))
                .because(Cause::Timeout)
                .or_dispatched(Dispatched::Unknown)
        };
        let outcome = bounded::within(&Budget::new(TIMEOUT), connected)?.ok_or_else(silence)?;
        outcome.map_err(|error| failure(format_args!("WMI cannot {what}"), &error))
    }

    /// No text from outside may be part of `query`.
    pub fn query(&'static self, query: String, names: Names) -> Result<Vec<Object>> {
        self.run(&format!("answer a query in {}", self.name), move |connection| connection.query(&query, names))
    }

    pub fn get(&'static self, path: &str, names: Names) -> Result<Object> {
        let path = path.to_owned();
        self.run("read an object", move |connection| read(&connection.object(&path)?, names))
    }

    pub fn call(&'static self, target: &Object, method: &'static str, given: Fields, results: Names) -> Result<Object> {
        let target = target.clone();
        self.run(&format!("call {method}"), move |connection| connection.call(&target, method, &given, results))
    }

    /// Makes a method's argument from a copy of `original` with some changes.
    pub fn changed(&'static self, original: &Object, changes: Fields) -> Result<Value> {
        let path = original.path.clone();
        self.run("describe a change", move |connection| embedded(connection.object(&path)?, &changes))
    }

    /// Makes a method's argument from a new instance of `class`.
    pub fn instance(&'static self, class: &'static str, fields: Fields) -> Result<Value> {
        // SAFETY: the call takes only a constant.
        let spawn = move |connection: &Connection| unsafe { connection.object(class)?.SpawnInstance(0) };
        self.run("describe an object", move |connection| embedded(spawn(connection)?, &fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_survives_the_way_there_and_back() {
        let values = [
            Value::Null,
            Value::Flag(true),
            Value::Number(-120),
            Value::Text("é 🙂".into()),
            Value::Bytes(vec![0, 255]),
            Value::Numbers(vec![2, 32772]),
            Value::Texts(vec!["<a>".into(), "日本語".into()]),
            Value::Texts(Vec::new()),
        ];
        values.iter().for_each(|value| assert_eq!(value_of(&variant_of(value).unwrap()), *value));
    }

    #[test]
    fn the_systems_own_wmi_lists_this_process_and_names_what_it_lacks() {
        static SYSTEM: Namespace = Namespace::new(r"root\cimv2");
        static ABSENT: Namespace = Namespace::new(r"root\absent");
        let query = format!("SELECT * FROM Win32_Process WHERE ProcessId = {}", std::process::id());
        let found = SYSTEM.query(query.clone(), &["Name", "ProcessId"]).unwrap();
        assert_eq!(found[0].text("Name"), std::env::current_exe().unwrap().file_name().unwrap());
        assert_eq!(SYSTEM.get(&found[0].path, &["ProcessId"]).unwrap().number("ProcessId"), Some(std::process::id()));
        assert!(!is_missing_namespace(&SYSTEM.query(query.clone(), &["Misspelt"]).unwrap_err()));
        assert!(is_missing_namespace(&ABSENT.query(query, &[]).unwrap_err()));
    }
}
