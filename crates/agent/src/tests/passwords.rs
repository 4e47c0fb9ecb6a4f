//! What an action enters as a password becomes a secret, and is not shown in its result.

use super::fixture::*;

fn login_form() -> Fixture {
    Fixture::with([Widget::edit("User", ""), Widget::password("Password")])
}

fn secrets(desk: &Fixture) -> Vec<String> {
    desk.secrets.since(&mut 0).into_iter().map(|secret| secret.text).collect()
}

#[test]
fn text_typed_into_a_password_field_becomes_a_secret_and_cannot_be_verified() {
    let desk = login_form();
    let acted = desk.act(named("Password"), typing("hunter2"));
    assert_eq!((desk.value("Password"), secrets(&desk)), ("hunter2".into(), vec!["hunter2".into()]));
    assert_eq!((acted.reached_a_password, acted.verified, acted.control.unwrap().value), (true, None, None));
}

#[test]
fn only_the_part_after_the_tab_into_a_password_field_is_a_secret() {
    let desk = login_form();
    desk.act(named("User"), typing("somebody\thunter2"));
    assert_eq!((desk.value("Password"), secrets(&desk)), ("hunter2".into(), vec!["hunter2".into()]));
}

#[test]
fn a_secret_in_a_plain_field_is_verified_but_not_shown() {
    let desk = login_form();
    let acted = desk.act(named("User"), Action::SetValue { value: "token-123".into(), secret: true });
    assert_eq!((desk.value("User"), secrets(&desk)), ("token-123".into(), vec!["token-123".into()]));
    assert_eq!((acted.verified, acted.control.unwrap().value), (Some(true), None));
}

#[test]
fn a_password_stays_hidden_after_the_app_reveals_it() {
    let desk = login_form();
    desk.act(named("Password"), typing("hunter2"));
    if let Kind::Edit(field) = &mut desk.world().widget_mut("Password").kind {
        field.password = false;
    }
    assert_eq!(desk.send(click_on("Password")).control.unwrap().value, None);
}

#[test]
fn the_clipboard_becomes_a_secret_when_it_is_pasted_into_a_password_field() {
    let desk = login_form();
    desk.world().clipboard = Some("hunter2".into());
    desk.act(named("User"), pressing("ctrl+v"));
    assert!(secrets(&desk).is_empty());
    desk.act(named("Password"), pressing("ctrl+v"));
    assert_eq!(secrets(&desk), ["hunter2"]);
}
