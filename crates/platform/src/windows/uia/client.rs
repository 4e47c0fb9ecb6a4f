//! The connection to UI Automation, and what is asked of every element.

use super::properties::{CACHED, Properties};
use crate::control_is_gone;
use crate::windows::os::{OsResult, failure, milliseconds};
use crate::windows::win32::Hwnd;
use deskglove_model::{Code, Dispatched, Error};
use std::time::Duration;
use windows::Win32::Foundation::{E_ACCESSDENIED, E_INVALIDARG, RPC_E_DISCONNECTED};
use windows::Win32::System::Com::{CLSCTX_INPROC_SERVER, CoCreateInstance, CoIncrementMTAUsage};
use windows::Win32::System::Variant::VARIANT;
use windows::Win32::UI::Accessibility::*;
use windows::core::Interface;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(2);
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

/// An object of the multithreaded apartment.
#[derive(Clone)]
pub struct Shared<T>(pub T);

// SAFETY: these objects are made, used and released only on threads of the multithreaded apartment, which `connect`
// keeps alive for all threads that enter no other. Any of them may call such an object.
unsafe impl<T: Interface> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Interface> Sync for Shared<T> {}

pub struct Client {
    pub automation: Shared<IUIAutomation>,
    /// Fetches all of `CACHED` in the same round trip as the element.
    pub request: Shared<IUIAutomationCacheRequest>,
    pub control_view: Shared<IUIAutomationCondition>,
    pub walker: Shared<IUIAutomationTreeWalker>,
}

/// A call that succeeds with a null pointer comes as an error without a code.
pub fn nullable<T>(outcome: OsResult<T>) -> OsResult<Option<T>> {
    match outcome {
        Err(error) if error.code().is_ok() => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn explain(error: windows::core::Error) -> Error {
    let plain = failure("UI Automation failed", &error);
    let refused =
        |code, reason: &str| Error { code, reason: reason.into(), ..plain.clone() }.or_dispatched(Dispatched::No);
    match error.code().0 as u32 {
        UIA_E_ELEMENTNOTAVAILABLE => Error { details: plain.details, ..control_is_gone() },
        _ if error.code() == RPC_E_DISCONNECTED => Error { details: plain.details, ..control_is_gone() },
        UIA_E_ELEMENTNOTENABLED => refused(Code::TargetDisabled, "the control is disabled"),
        UIA_E_NOTSUPPORTED => refused(Code::UnsupportedPattern, "the control does not offer that"),
        UIA_E_TIMEOUT => {
            Error { code: Code::TargetNotResponding, reason: "the app does not answer UI Automation".into(), ..plain }
        }
        _ if error.code() == E_ACCESSDENIED => {
            refused(Code::IntegrityMismatch, "the app runs at a higher integrity level")
        }
        // The app's own handler may have raised these, so something may have happened.
        UIA_E_INVALIDOPERATION => Error { reason: "the app says that the control cannot do that now".into(), ..plain },
        _ if error.code() == E_INVALIDARG => Error { reason: "the app does not accept that value".into(), ..plain },
        _ => plain,
    }
}

impl Client {
    pub fn connect() -> OsResult<Self> {
        // SAFETY: this thread is in the multithreaded apartment, and every argument is an object or a number.
        unsafe {
            CoIncrementMTAUsage()?;
            let automation: IUIAutomation = CoCreateInstance(&CUIAutomation8, None, CLSCTX_INPROC_SERVER)?;
            // These timeouts may fail to be set. Callers have deadlines of their own, and these only free the threads
            // that are left behind.
            let _ = automation.cast::<IUIAutomation2>().and_then(|timed| {
                timed.SetConnectionTimeout(milliseconds(CONNECTION_TIMEOUT))?;
                timed.SetTransactionTimeout(milliseconds(TRANSACTION_TIMEOUT))?;
                // Otherwise a pattern would move the keyboard focus, even where the caller asked for no activation.
                timed.SetAutoSetFocus(false)
            });
            let (request, control_view) = (automation.CreateCacheRequest()?, automation.ControlViewCondition()?);
            CACHED.into_iter().try_for_each(|property| request.AddProperty(property))?;
            let walker = Shared(automation.CreateTreeWalker(&control_view)?);
            Ok(Self {
                automation: Shared(automation),
                request: Shared(request),
                control_view: Shared(control_view),
                walker,
            })
        }
    }

    pub fn of_window(&self, window: Hwnd) -> OsResult<Properties> {
        // SAFETY: takes only a handle.
        self.afresh(&unsafe { self.automation.0.ElementFromHandle(window.raw()) }?)
    }

    pub fn afresh(&self, element: &IUIAutomationElement) -> OsResult<Properties> {
        // SAFETY: both objects are alive.
        unsafe { element.BuildUpdatedCache(&self.request.0) }.map(Properties)
    }

    pub fn children(&self, parent: &IUIAutomationElement) -> OsResult<Vec<Properties>> {
        // SAFETY: the objects are alive, and each index is below the length.
        unsafe {
            let Some(found) =
                nullable(parent.FindAllBuildCache(TreeScope_Children, &self.control_view.0, &self.request.0))?
            else {
                return Ok(Vec::new());
            };
            (0..found.Length()?).map(|index| found.GetElement(index).map(Properties)).collect()
        }
    }

    /// Fetches children with one round trip each, so that an endless list can be left at any point.
    pub fn first_children(
        &self,
        parent: &IUIAutomationElement,
        may_go_on: impl Fn(usize) -> bool,
    ) -> OsResult<Vec<Properties>> {
        let (walker, request, mut children) = (&self.walker.0, &self.request.0, Vec::new());
        // SAFETY: the objects are alive.
        let mut next = nullable(unsafe { walker.GetFirstChildElementBuildCache(parent, request) })?;
        while let Some(child) = next.filter(|_| may_go_on(children.len())) {
            // SAFETY: as above.
            next = nullable(unsafe { walker.GetNextSiblingElementBuildCache(&child, request) })?;
            children.push(Properties(child));
        }
        Ok(children)
    }

    pub fn parent(&self, element: &IUIAutomationElement) -> OsResult<Option<Properties>> {
        // SAFETY: the objects are alive.
        nullable(unsafe { self.walker.0.GetParentElementBuildCache(element, &self.request.0) }.map(Properties))
    }

    /// Finds the first descendant with that value of a property. The app does the search itself.
    pub fn first_with(
        &self,
        root: &IUIAutomationElement,
        property: UIA_PROPERTY_ID,
        value: &VARIANT,
    ) -> OsResult<Option<Properties>> {
        // SAFETY: the objects and `value` are alive.
        unsafe {
            let condition = self.automation.0.CreatePropertyCondition(property, value)?;
            nullable(root.FindFirstBuildCache(TreeScope_Descendants, &condition, &self.request.0).map(Properties))
        }
    }
}
