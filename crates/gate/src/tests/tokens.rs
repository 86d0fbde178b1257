use super::{SECRET, access_with, headers, without_tokens};
use crate::{Access, Role, TokenSpec};

fn status(access: &Access, lines: &[&str], role: Role) -> u16 {
    access.grant(&headers(lines), role).map_or_else(|refusal| refusal.status.as_u16(), |_| 200)
}

#[test]
fn without_tokens_everyone_is_an_admin() {
    let grant = without_tokens().grant(&headers(&["Authorization: Bearer any"]), Role::Admin).unwrap();
    assert!(grant.name().is_empty() && grant.has(Role::Publish) && !grant.is_limited());
    assert!(grant.allows_type(None));
}

#[test]
fn each_token_has_its_own_roles() {
    let secrets = ["P", "R", "B", "A"].map(|name| (name, name.repeat(16)));
    let environment = secrets.each_ref().map(|(name, secret)| (*name, secret.as_str()));
    let access = access_with(&["P=publish", "R=read", "B=publish+read", "A=admin"], &environment).unwrap();
    let statuses = secrets.map(|(_, secret)| {
        let header = format!("Authorization: Bearer {secret}");
        [Role::Publish, Role::Read, Role::Admin].map(|role| status(&access, &[&header], role))
    });
    assert_eq!(statuses, [[200, 403, 403], [403, 200, 403], [200, 200, 403], [200, 200, 200]]);
}

#[test]
fn only_the_exact_secret_as_a_bearer_is_known() {
    let access = access_with(&["OPS=admin"], &[("OPS", &format!("{SECRET}\n"))]).unwrap();
    let right = format!("Authorization: bearer  {SECRET}");
    assert_eq!(status(&access, &[&right], Role::Read), 200);
    assert_eq!(status(&access, &[&right, &right], Role::Read), 401);
    assert_eq!(status(&access, &[], Role::Read), 401);
    let near_misses = [&SECRET[1..], &format!("{SECRET}0"), &SECRET.to_uppercase(), "", "é"];
    let values = near_misses.iter().map(|secret| format!("Bearer {secret}"));
    for value in values.chain([SECRET.to_owned(), format!("Basic {SECRET}"), String::new()]) {
        assert_eq!(status(&access, &[&format!("Authorization: {value}")], Role::Read), 401, "{value}");
    }
}

#[test]
fn a_limited_token_allows_only_its_types() {
    let access = access_with(&["TRUCKS=publish:Reading, urn:x:Delivered"], &[("TRUCKS", SECRET)]).unwrap();
    let grant = access.grant(&headers(&[&format!("Authorization: Bearer {SECRET}")]), Role::Publish).unwrap();
    assert!(grant.name() == "TRUCKS" && grant.is_limited());
    let types = [Some("Reading"), Some("urn:x:Delivered"), Some("reading"), Some(""), None];
    assert_eq!(types.map(|each| grant.allows_type(each)), [true, true, false, false, false]);
}

#[test]
fn a_wrong_spec_is_refused_and_never_echoed() {
    let specs = ["#", "#=", "#==", "A=#", "A=read+#", "#-=read", "1#=read", "A=admin:#", "A=read+admin:#"];
    for spec in specs.into_iter().chain(["", "=read", "A=read:", "A=read:#,", "A=read+", "A=read,publish"]) {
        let error = spec.replace('#', "hunter2").parse::<TokenSpec>().unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_bad_secret_is_refused_and_never_echoed() {
    let error = |specs: &[&str], environment: &[(&str, &str)]| access_with(specs, environment).err().unwrap();
    for (error, expected) in [
        (error(&["OPS=read"], &[]), "OPS is not set"),
        (error(&["A=read", &format!("x{SECRET}=read")], &[("A", SECRET)]), "--token number 2"),
        (error(&["OPS=read"], &[("OPS", &SECRET[1..])]), "shorter than 16"),
        (error(&["OPS=read"], &[("OPS", &format!("{SECRET} x"))]), "has a space"),
        (error(&["A=read", "B=admin"], &[("A", SECRET), ("B", SECRET)]), "A and B hold the same secret"),
        (error(&["A=read", "A=publish"], &[("A", SECRET)]), "names A twice"),
    ] {
        assert!(error.contains(expected) && !error.contains(&SECRET[1..]), "{error}");
    }
}
