//! Interfaces of the Windows Runtime itself.

use std::ffi::c_void;
use windows_core::{HRESULT, HSTRING, IUnknown, IUnknown_Vtbl, PCWSTR, interface};

/// The `PropertyType` of each kind of boxed value that is read.
pub const TYPE_DOUBLE: i32 = 9;
pub const TYPE_BOOLEAN: i32 = 11;
pub const TYPE_STRING: i32 = 12;

/// `IInspectable` once more, since `#[interface]` cannot derive from the one in `windows-core`.
#[interface("af86e2e0-b12d-4c6a-9c5a-d7aa65101e90")]
pub unsafe trait IInspectableBase: IUnknown {
    fn GetIids(&self) -> HRESULT;
    fn GetRuntimeClassName(&self) -> HRESULT;
    fn GetTrustLevel(&self) -> HRESULT;
}

com_interface! {
    IPropertyValue: IInspectableBase = "4bd682dd-7554-40e9-9a9b-82654ede7e62" {
        [] fn get_Type(kind: *mut i32);
        [get_IsNumericScalar GetUInt8 GetInt16 GetUInt16 GetInt32 GetUInt32 GetInt64 GetUInt64 GetSingle]
        fn GetDouble(number: *mut f64);
        [GetChar16]
        fn GetBoolean(truth: *mut u8);
        [] fn GetString(text: *mut HSTRING);
    }
}

com_interface! {
    IMetaDataImport: IUnknown = "7dac8207-d3ae-4c75-9b67-92801a497d44" {
        [
            CloseEnum CountEnum ResetEnum EnumTypeDefs EnumInterfaceImpls EnumTypeRefs FindTypeDefByName GetScopeProps
            GetModuleFromScope GetTypeDefProps GetInterfaceImplProps GetTypeRefProps ResolveTypeRef EnumMembers
            EnumMembersWithName EnumMethods EnumMethodsWithName EnumFields EnumFieldsWithName EnumParams EnumMemberRefs
            EnumMethodImpls EnumPermissionSets FindMember FindMethod FindField FindMemberRef GetMethodProps
            GetMemberRefProps EnumProperties EnumEvents GetEventProps EnumMethodSemantics GetMethodSemantics
            GetClassLayout GetFieldMarshal GetRVA GetPermissionSetProps GetSigFromToken GetModuleRefProps EnumModuleRefs
            GetTypeSpecFromToken GetNameFromToken EnumUnresolvedMethods GetUserString GetPinvokeMap EnumSignatures
            EnumTypeSpecs EnumUserStrings GetParamForMethodIndex EnumCustomAttributes GetCustomAttributeProps
            FindTypeRef GetMemberProps GetFieldProps GetPropertyProps GetParamProps
        ]
        fn GetCustomAttributeByName(token: u32, name: PCWSTR, data: *mut *const c_void, size: *mut u32);
    }
}
