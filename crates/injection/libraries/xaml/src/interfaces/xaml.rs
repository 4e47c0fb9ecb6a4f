//! The few interfaces of XAML's own objects that tell where an element lies.

use super::winrt::{IInspectableBase, IInspectableBase_Impl, IInspectableBase_Vtbl};
use std::ffi::c_void;
use std::mem::offset_of;
use windows::Win32::Foundation::HWND;
use windows_core::{IInspectable, IUnknown, IUnknown_Vtbl};

/// The `Visibility` of an element that is not collapsed.
pub const VISIBLE: i32 = 0;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub width: f32,
    pub height: f32,
}

/// A `Windows.Foundation.Rect`, in the app's device-independent pixels.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub x: f32,
    pub y: f32,
    pub size: Size,
}

com_interface! {
    /// The root of a UWP app's tree.
    IWindow: IInspectableBase = "3276167d-c9f6-462d-9de2-ae4c1fd8c2e5" {
        [get_Bounds get_Visible get_Content put_Content]
        fn get_CoreWindow(window: *mut Option<IInspectable>);
    }
}

com_interface! {
    ICoreWindowInterop: IUnknown = "45d64a29-a63e-4cb6-b498-5781d298cb4f" {
        [] fn get_WindowHandle(window: *mut HWND);
    }
}

com_interface! {
    /// The root of a XAML island.
    IDesktopWindowXamlSourceNative: IUnknown = "3cbcf1bf-2f76-4e9c-96ab-e84b37972554" {
        [AttachToWindow]
        fn get_WindowHandle(window: *mut HWND);
    }
}

com_interface! {
    /// The root of a WinUI 3 window or island.
    IDesktopWindowXamlSource: IInspectableBase = "553af92c-1381-51d6-bee0-f34beb042ea8" {
        [get_Content put_Content get_HasFocus get_SystemBackdrop put_SystemBackdrop]
        fn get_SiteBridge(bridge: *mut Option<IInspectable>);
    }
}

com_interface! {
    IDesktopSiteBridge: IInspectableBase = "f0ae8750-905c-50a2-8a12-4545c6245bb4" {
        [get_IsEnabled get_IsVisible]
        fn get_WindowId(id: *mut u64);
    }
}

com_interface! {
    /// The id is that of Windows.UI.Xaml. WinUI 3 has the same table under another id, so nothing is cast to this.
    IGeneralTransform: IInspectableBase = "a06798b7-a2ec-415f-ade2-eade9333f2c7" {
        [get_Inverse TransformPoint TryTransform]
        fn TransformBounds(bounds: Bounds, transformed: *mut Bounds);
    }
}

com_interface! {
    /// `IUIElement` of Windows.UI.Xaml.
    ISystemUIElement: IInspectableBase = "676d0be9-b65c-41c6-ba40-58cf87f201c1" {
        [
            get_DesiredSize get_AllowDrop put_AllowDrop get_Opacity put_Opacity get_Clip put_Clip get_RenderTransform
            put_RenderTransform get_Projection put_Projection get_RenderTransformOrigin put_RenderTransformOrigin
            get_IsHitTestVisible put_IsHitTestVisible
        ]
        fn get_Visibility(visibility: *mut i32);
        [put_Visibility]
        fn get_RenderSize(size: *mut Size);
        [
            get_UseLayoutRounding put_UseLayoutRounding get_Transitions put_Transitions get_CacheMode put_CacheMode
            get_IsTapEnabled put_IsTapEnabled get_IsDoubleTapEnabled put_IsDoubleTapEnabled get_IsRightTapEnabled
            put_IsRightTapEnabled get_IsHoldingEnabled put_IsHoldingEnabled get_ManipulationMode put_ManipulationMode
            get_PointerCaptures add_KeyUp remove_KeyUp add_KeyDown remove_KeyDown add_GotFocus remove_GotFocus
            add_LostFocus remove_LostFocus add_DragEnter remove_DragEnter add_DragLeave remove_DragLeave add_DragOver
            remove_DragOver add_Drop remove_Drop add_PointerPressed remove_PointerPressed add_PointerMoved
            remove_PointerMoved add_PointerReleased remove_PointerReleased add_PointerEntered remove_PointerEntered
            add_PointerExited remove_PointerExited add_PointerCaptureLost remove_PointerCaptureLost add_PointerCanceled
            remove_PointerCanceled add_PointerWheelChanged remove_PointerWheelChanged add_Tapped remove_Tapped
            add_DoubleTapped remove_DoubleTapped add_Holding remove_Holding add_RightTapped remove_RightTapped
            add_ManipulationStarting remove_ManipulationStarting add_ManipulationInertiaStarting
            remove_ManipulationInertiaStarting add_ManipulationStarted remove_ManipulationStarted add_ManipulationDelta
            remove_ManipulationDelta add_ManipulationCompleted remove_ManipulationCompleted Measure Arrange
            CapturePointer ReleasePointerCapture ReleasePointerCaptures AddHandler RemoveHandler
        ]
        fn TransformToVisual(visual: *mut c_void, transform: *mut Option<IGeneralTransform>);
    }
}

com_interface! {
    /// `IUIElement` of Microsoft.UI.Xaml, which is WinUI 3.
    IWinUIElement: IInspectableBase = "c3c01020-320c-5cf6-9d24-d396bbfa4d8b" {
        [
            get_DesiredSize get_AllowDrop put_AllowDrop get_Opacity put_Opacity get_Clip put_Clip get_RenderTransform
            put_RenderTransform get_Projection put_Projection get_Transform3D put_Transform3D get_RenderTransformOrigin
            put_RenderTransformOrigin get_IsHitTestVisible put_IsHitTestVisible
        ]
        fn get_Visibility(visibility: *mut i32);
        [put_Visibility]
        fn get_RenderSize(size: *mut Size);
        [
            get_UseLayoutRounding put_UseLayoutRounding get_Transitions put_Transitions get_CacheMode put_CacheMode
            get_IsTapEnabled put_IsTapEnabled get_IsDoubleTapEnabled put_IsDoubleTapEnabled get_CanDrag put_CanDrag
            get_IsRightTapEnabled put_IsRightTapEnabled get_IsHoldingEnabled put_IsHoldingEnabled get_ManipulationMode
            put_ManipulationMode get_PointerCaptures get_ContextFlyout put_ContextFlyout get_CompositeMode
            put_CompositeMode get_Lights get_CanBeScrollAnchor put_CanBeScrollAnchor
            get_ExitDisplayModeOnAccessKeyInvoked put_ExitDisplayModeOnAccessKeyInvoked get_IsAccessKeyScope
            put_IsAccessKeyScope get_AccessKeyScopeOwner put_AccessKeyScopeOwner get_AccessKey put_AccessKey
            get_KeyTipPlacementMode put_KeyTipPlacementMode get_KeyTipHorizontalOffset put_KeyTipHorizontalOffset
            get_KeyTipVerticalOffset put_KeyTipVerticalOffset get_KeyTipTarget put_KeyTipTarget
            get_XYFocusKeyboardNavigation put_XYFocusKeyboardNavigation get_XYFocusUpNavigationStrategy
            put_XYFocusUpNavigationStrategy get_XYFocusDownNavigationStrategy put_XYFocusDownNavigationStrategy
            get_XYFocusLeftNavigationStrategy put_XYFocusLeftNavigationStrategy get_XYFocusRightNavigationStrategy
            put_XYFocusRightNavigationStrategy get_KeyboardAccelerators get_KeyboardAcceleratorPlacementTarget
            put_KeyboardAcceleratorPlacementTarget get_KeyboardAcceleratorPlacementMode
            put_KeyboardAcceleratorPlacementMode get_HighContrastAdjustment put_HighContrastAdjustment
            get_TabFocusNavigation put_TabFocusNavigation get_OpacityTransition put_OpacityTransition get_Translation
            put_Translation get_TranslationTransition put_TranslationTransition get_Rotation put_Rotation
            get_RotationTransition put_RotationTransition get_Scale put_Scale get_ScaleTransition put_ScaleTransition
            get_TransformMatrix put_TransformMatrix get_CenterPoint put_CenterPoint get_RotationAxis put_RotationAxis
            get_ActualOffset get_ActualSize get_XamlRoot put_XamlRoot get_Shadow put_Shadow get_RasterizationScale
            put_RasterizationScale get_FocusState get_UseSystemFocusVisuals put_UseSystemFocusVisuals get_XYFocusLeft
            put_XYFocusLeft get_XYFocusRight put_XYFocusRight get_XYFocusUp put_XYFocusUp get_XYFocusDown
            put_XYFocusDown get_IsTabStop put_IsTabStop get_TabIndex put_TabIndex add_KeyUp remove_KeyUp add_KeyDown
            remove_KeyDown add_GotFocus remove_GotFocus add_LostFocus remove_LostFocus add_DragStarting
            remove_DragStarting add_DropCompleted remove_DropCompleted add_CharacterReceived remove_CharacterReceived
            add_DragEnter remove_DragEnter add_DragLeave remove_DragLeave add_DragOver remove_DragOver add_Drop
            remove_Drop add_PointerPressed remove_PointerPressed add_PointerMoved remove_PointerMoved
            add_PointerReleased remove_PointerReleased add_PointerEntered remove_PointerEntered add_PointerExited
            remove_PointerExited add_PointerCaptureLost remove_PointerCaptureLost add_PointerCanceled
            remove_PointerCanceled add_PointerWheelChanged remove_PointerWheelChanged add_Tapped remove_Tapped
            add_DoubleTapped remove_DoubleTapped add_Holding remove_Holding add_ContextRequested remove_ContextRequested
            add_ContextCanceled remove_ContextCanceled add_RightTapped remove_RightTapped add_ManipulationStarting
            remove_ManipulationStarting add_ManipulationInertiaStarting remove_ManipulationInertiaStarting
            add_ManipulationStarted remove_ManipulationStarted add_ManipulationDelta remove_ManipulationDelta
            add_ManipulationCompleted remove_ManipulationCompleted add_AccessKeyDisplayRequested
            remove_AccessKeyDisplayRequested add_AccessKeyDisplayDismissed remove_AccessKeyDisplayDismissed
            add_AccessKeyInvoked remove_AccessKeyInvoked add_ProcessKeyboardAccelerators
            remove_ProcessKeyboardAccelerators add_GettingFocus remove_GettingFocus add_LosingFocus remove_LosingFocus
            add_NoFocusCandidateFound remove_NoFocusCandidateFound add_PreviewKeyDown remove_PreviewKeyDown
            add_PreviewKeyUp remove_PreviewKeyUp add_BringIntoViewRequested remove_BringIntoViewRequested Measure
            Arrange CapturePointer ReleasePointerCapture ReleasePointerCaptures AddHandler RemoveHandler
        ]
        fn TransformToVisual(visual: *mut c_void, transform: *mut Option<IGeneralTransform>);
    }
}

// A name that went missing from one of these long lists would shift every method after it.
const _: () = assert!(offset_of!(ISystemUIElement_Vtbl, TransformToVisual) == 98 * size_of::<usize>());
const _: () = assert!(offset_of!(IWinUIElement_Vtbl, TransformToVisual) == 217 * size_of::<usize>());
