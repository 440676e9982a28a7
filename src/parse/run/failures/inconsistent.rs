//! Reads the value that a provider returned in place of the planned one, from Terraform's error:
//!
//! ```text
//! ... produced an unexpected new value: .name: was cty.StringVal("Web"), but now
//! cty.StringVal("web").
//! ```

use crate::model::redact::Safe;
use crate::model::text::{on_one_line, pattern};
use crate::model::{Edit, Path, Value};

/// `detail` is the error's detail, already redacted. Gives only a string, a number, a flag or null.
pub(super) fn unexpected_value(detail: &Safe) -> Option<Edit> {
    if !detail.contains("unexpected") {
        return None;
    }
    let detail = detail.map(on_one_line);
    let found = pattern!(concat!(
        r"unexpected new value: \.(\S+): ",
        r#"was (null|cty\.\w+(?:\("(?:[^"\\]|\\.)*"\)|\([^()]*\))?), "#,
        r#"but now (null|cty\.\w+(?:\("(?:[^"\\]|\\.)*"\)|\([^()]*\))?)"#
    ))
    .captures(&detail)?;
    let group = |number| Some(detail.slice(found.get(number)?.range()));
    Some(Edit {
        path: Path::from_text(group(1)?),
        before: Some(value(&group(2)?)?),
        after: value(&group(3)?)?,
    })
}

fn value(text: &Safe) -> Option<Value> {
    let inside = |opening: &str, closing: &str| {
        let inside = text.strip_prefix(opening)?.strip_suffix(closing)?;
        Some(text.slice(opening.len()..opening.len() + inside.len()))
    };
    match text.as_str() {
        "null" => Some(Value::Null),
        "cty.True" => Some(Value::Bool(true)),
        "cty.False" => Some(Value::Bool(false)),
        _ => {
            let string = inside("cty.StringVal(\"", "\")");
            let unescaped = string.map(|it| it.map(|text| text.replace("\\\"", "\"")));
            let scalar = unescaped
                .or_else(|| inside("cty.NumberIntVal(", ")"))
                .or_else(|| inside("cty.NumberFloatVal(", ")"))?;
            Some(Value::Untyped(scalar.into()))
        }
    }
}
