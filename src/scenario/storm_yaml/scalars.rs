//! Single values as Storm reads them, which is by YAML 1.1.

use crate::scenario::tree::Value;

pub(super) fn is_class(text: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(char::is_alphabetic)
            && part.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
    };
    text.len() < 256 && text.split('.').all(is_name)
}

/// A Java `int` from `least` up. YAML 1.1 also has `1_800`, octal `0700` and `30:00`.
pub(super) fn whole(value: &Value, least: i64) -> Option<i64> {
    let number = match value {
        Value::Integer(number) => *number,
        Value::Text(text) if text.contains(':') => {
            text.split(':').try_fold(0_i64, |sum, part| {
                sum.checked_mul(60)?.checked_add(part.parse::<u32>().ok()?.into())
            })?
        }
        Value::Text(text) if text.starts_with('0') => {
            i64::from_str_radix(&text.replace('_', ""), 8).ok()?
        }
        Value::Text(text) if text.contains('_') => text.replace('_', "").parse().ok()?,
        _ => return None,
    };
    (least..=i32::MAX.into()).contains(&number).then_some(number)
}

pub(super) fn switch(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::Text(word) => match word.as_str() {
            "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
            "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
            _ => None,
        },
        _ => None,
    }
}
