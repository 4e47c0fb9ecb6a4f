//! Listens to the windows that were read last. Frameworks without child windows announce their changes only here.

use super::client::{Client, Shared};
use crate::windows::os::{Apartment, OsResult};
use crate::windows::win32::{Hwnd, Station};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use windows::Win32::System::Com::SAFEARRAY;
use windows::Win32::System::Variant::VARIANT;
use windows::Win32::UI::Accessibility::*;
use windows::core::{Interface, Ref, implement};

/// Only this many windows are listened to, since that costs their apps a little time.
const MAX_WINDOWS: usize = 4;
const EVENTS: [UIA_EVENT_ID; 5] = [
    UIA_Invoke_InvokedEventId,
    UIA_MenuClosedEventId,
    UIA_MenuOpenedEventId,
    UIA_SelectionItem_ElementSelectedEventId,
    UIA_Text_TextChangedEventId,
];
const PROPERTIES: [UIA_PROPERTY_ID; 6] = [
    UIA_ExpandCollapseExpandCollapseStatePropertyId,
    UIA_IsEnabledPropertyId,
    UIA_NamePropertyId,
    UIA_RangeValueValuePropertyId,
    UIA_ToggleToggleStatePropertyId,
    UIA_ValueValuePropertyId,
];

/// An event is only a hint to look again, so nothing in it is read.
#[implement(
    IUIAutomationEventHandler,
    IUIAutomationPropertyChangedEventHandler,
    IUIAutomationStructureChangedEventHandler
)]
struct Handler(Arc<Station>, Hwnd);

impl IUIAutomationEventHandler_Impl for Handler_Impl {
    fn HandleAutomationEvent(&self, _: Ref<IUIAutomationElement>, _: UIA_EVENT_ID) -> OsResult<()> {
        self.0.note_change(Some(self.1));
        Ok(())
    }
}

impl IUIAutomationPropertyChangedEventHandler_Impl for Handler_Impl {
    fn HandlePropertyChangedEvent(
        &self,
        _: Ref<IUIAutomationElement>,
        _: UIA_PROPERTY_ID,
        _: &VARIANT,
    ) -> OsResult<()> {
        self.0.note_change(Some(self.1));
        Ok(())
    }
}

impl IUIAutomationStructureChangedEventHandler_Impl for Handler_Impl {
    fn HandleStructureChangedEvent(
        &self,
        _: Ref<IUIAutomationElement>,
        _: StructureChangeType,
        _: *const SAFEARRAY,
    ) -> OsResult<()> {
        self.0.note_change(Some(self.1));
        Ok(())
    }
}

/// Dropping it stops the events.
pub struct Subscription {
    automation: IUIAutomation,
    root: IUIAutomationElement,
    handler: IUIAutomationEventHandler,
}

impl Subscription {
    /// Subscribes to a window's events. Where that fails, changes are found by polling.
    pub fn new(automation: &IUIAutomation, root: IUIAutomationElement, station: Arc<Station>, window: Hwnd) -> Self {
        let (handler, scope): (IUIAutomationEventHandler, _) = (Handler(station, window).into(), TreeScope_Subtree);
        // SAFETY: the objects are alive, and the number of properties is passed with them.
        unsafe {
            EVENTS
                .into_iter()
                .for_each(|event| _ = automation.AddAutomationEventHandler(event, &root, scope, None, &handler));
            let _ = handler
                .cast::<IUIAutomationStructureChangedEventHandler>()
                .and_then(|own| automation.AddStructureChangedEventHandler(&root, scope, None, &own));
            let _ = handler.cast::<IUIAutomationPropertyChangedEventHandler>().and_then(|own| {
                automation.AddPropertyChangedEventHandlerNativeArray(&root, scope, None, &own, &PROPERTIES)
            });
        }
        Self { automation: automation.clone(), root, handler }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Self { automation, root, handler } = self;
        // SAFETY: the objects are alive.
        unsafe {
            EVENTS.into_iter().for_each(|event| _ = automation.RemoveAutomationEventHandler(event, &*root, &*handler));
            let _ = handler
                .cast::<IUIAutomationStructureChangedEventHandler>()
                .and_then(|own| automation.RemoveStructureChangedEventHandler(&*root, &own));
            let _ = handler
                .cast::<IUIAutomationPropertyChangedEventHandler>()
                .and_then(|own| automation.RemovePropertyChangedEventHandler(&*root, &own));
        }
    }
}

/// Handlers must be added and removed by one thread, which an app can hold up. So no caller waits for it.
pub struct Listener(SyncSender<Hwnd>);

impl Listener {
    pub fn new(client: &Client, station: Arc<Station>) -> Self {
        let ((sender, wanted), automation) = (sync_channel::<Hwnd>(MAX_WINDOWS), client.automation.clone());
        std::thread::spawn(move || {
            let (_com, automation): (_, Shared<_>) = (Apartment::shared(), automation);
            let mut heard = VecDeque::<(Hwnd, Subscription)>::new();
            for window in wanted {
                if heard.iter().any(|(known, _)| *known == window) {
                    continue;
                }
                heard.retain(|(known, _)| known.thread() != 0);
                heard.truncate(MAX_WINDOWS - 1);
                // SAFETY: takes only a handle.
                if let Ok(root) = unsafe { automation.0.ElementFromHandle(window.raw()) } {
                    heard.push_front((window, Subscription::new(&automation.0, root, station.clone(), window)));
                }
            }
        });
        Self(sender)
    }

    pub fn follow(&self, window: Hwnd) {
        let _ = self.0.try_send(window);
    }
}
