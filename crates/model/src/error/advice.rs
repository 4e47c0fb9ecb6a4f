//! What a caller can do about a failure.

use crate::{ControlAction, Handle};
use serde::{Deserialize, Serialize};

/// The step that would help. Which tool takes that step, and whether this server offers it, is known only
/// to the `tools` crate, so that crate puts each variant into words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Advice {
    // Windows, menus and what covers them.
    CloseMenu,
    CloseMenuWithoutTarget,
    OpenItsMenu,
    ChooseMenuItem,
    ActivateByHand,
    AnswerDialog {
        dialog: Handle,
    },
    ActWithoutPosition,
    MoveCoveringWindow {
        window: Handle,
    },
    CloseWhatLiesOnTop,
    RestoreWindow,
    MoveWindow,
    ListWindows,
    ChooseOneWindow,
    ActivateWindow,
    LookForDialog,
    DragWindowByPixels,
    ArrangeWindowByKeys,
    AvoidClicksByName,
    EndHungApp,
    AskUserToUnlock,

    // Finding and reading controls.
    JudgePasswordByOutcome,
    ChooseOneTable,
    ReadWithoutRange,
    ReadRangeInParts,
    ReadSmallerRange,
    NarrowSelector,
    ChooseMatch,
    GetIndex,
    SeeWhatWasRead,
    DiagnoseOrUsePixels,
    UsePixels,
    ObserveAgainOrUsePixels,
    RelaunchWithAccessibility {
        /// The environment variable that had accessibility off.
        variable: String,
    },
    RelaunchWithRendererAccessibility,
    RelaunchWithSystemJava,
    InstallAccessibilityBridge {
        /// The packages, by Debian's names.
        packages: String,
    },
    RelaunchForInspection,
    GetNodeKey,
    ListProperties,
    ChooseWritableProperty,
    SetPropertyInstead,

    // Acting on controls.
    ObserveBeforeRepeating,
    FocusAnotherWay,
    TypeIntoTextControl,
    TypeIntoWindow,
    BringIntoView,
    TypeIntoSeveralCells,
    ExpandAndClickItem,
    ChooseListedValue,
    ClickOrSetValue,
    ChooseAction {
        several: Vec<ControlAction>,
    },
    ToggleRowByKey,
    ToggleItemByKey,
    SetValueOrPaste,
    TypeAsciiOnly,
    ObserveAgain,
    FillInTwoCalls,
    FillTheRest,

    // Programs and commands.
    MendAndLaunchAgain,
    MendCrash,
    MountProject,
    LaunchInstalledProgram,
    LaunchAppWithDocument,
    ListAppsOrGiveFullPath,
    LaunchAsAdmin,
    ListProcesses,
    AwaitOrCancelJob,
    UseSh,
    UseCmd,
    UsePowerShell,
    UsePowerShellOrCmd,
    EditRegistryAsAdmin,
    ReadRegistryKey,
    UseSettingsFiles,
    ReadInBrowser,
    CheckUrlAndNetwork,
    DownloadToFile,

    // Files and transfers.
    ListFolder,
    CopyTheRest,
    ListWhatStays,
    RenameFile,
    RemoveAndPlanAgain,
    MendAndPlanAgain,
    CheckPath,
    PullACopy,
    RemoveOrPushWithoutMode,

    // Tasks and ownership.
    StopUnlessNewWork,
    EndIdleTask,
    AllowInputOrUseSandbox,
    WaitForHandBack,
    WaitForOwner {
        task: String,
        vm: String,
    },

    // Desktops and their agents.
    ListDesktops,
    DeleteDesktop,
    TurnOffInsteadOfDeleting,
    Diagnose,
    ReadLogAndDiagnose,
    DeleteDesktopOrRaiseQuota,
    AskForClusterRole,
    CreateLostPodAgain,
    StartNewPod,
    StartFirst,
    WatchBootOnConsole,
    TurnOffAndStart,
    PushInsteadOfMounting,
    CloseAppsAndTurnOff,
    AnswerShutdownPrompt,
    TurnOffIfAgentStaysOffline,
    CheckConsoleForLowMemory,
    CheckConsole,
    UseConsoleOrInstallAgent,
    FocusShell {
        shell: String,
    },
    CheckStatusAndRepeat,
    CheckStatusOrTurnOff,
    DiscardSavedMemory,
    CheckStatusLater,
    ShutDownFromInside,
    CheckFileCopyService,

    // Checkpoints.
    FreeDiskSpace,
    ChangeCheckpointType,
    DeleteCheckpoint,
    RestoreAnotherOrStart,
    ShutDownOrUseStandardCheckpoints,
    ListCheckpointsLater,
    UseCheckpointById,
    RepeatRestoreOrStart,

    /// A step that needs no tool, such as "ask the user to install sway", in its final words.
    #[serde(untagged)]
    Plain(String),
}

impl Advice {
    /// Whether the step would make an app describe its controls.
    pub fn gives_a_tree(&self) -> bool {
        use Advice::*;
        matches!(
            self,
            RelaunchWithAccessibility { .. }
                | RelaunchWithRendererAccessibility
                | RelaunchWithSystemJava
                | InstallAccessibilityBridge { .. }
                | ObserveAgainOrUsePixels
                | DiagnoseOrUsePixels
        )
    }
}

impl From<String> for Advice {
    fn from(words: String) -> Self {
        Self::Plain(words)
    }
}

impl From<&str> for Advice {
    fn from(words: &str) -> Self {
        Self::Plain(words.into())
    }
}
