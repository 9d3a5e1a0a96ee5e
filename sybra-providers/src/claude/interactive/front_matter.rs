//! Takes the hooks out of skills, commands and subagents, since the interface runs with hooks on.

use std::path::Path;

use crate::bundle::text;

/// Everything that some YAML reader takes for the end of a line.
const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// A Markdown file without the hooks in its front matter, if it has any of that.
///
/// YAML can spell a key in many ways, so what stays is only the entries that plainly have another.
pub(super) fn without_hooks(path: &Path, bytes: &[u8]) -> Option<String> {
    path.extension().filter(|extension| extension.eq_ignore_ascii_case("md"))?;
    let text = text(bytes);
    let mut lines = text.trim_start().strip_prefix("---")?.split_inclusive(BREAKS);
    let mut kept = String::from("---\n");
    let mut is_keeping = false;
    for line in lines.by_ref().take_while(|line| !line.starts_with("---")) {
        if !line.starts_with([' ', '#', '-']) && !line.trim().is_empty() {
            is_keeping = line.split_once(':').is_some_and(|(key, _)| is_harmless(key));
        }
        if is_keeping {
            kept.push_str(line);
        }
    }
    Some(kept + "---\n" + &lines.collect::<String>())
}

fn is_harmless(key: &str) -> bool {
    !key.is_empty()
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        && !key.eq_ignore_ascii_case("hooks")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_go_however_they_are_spelled() {
        let plain = "---\nname: a\ntools:\n- Bash\nnote: |\n  two\n\n  lines\n---\nhooks: body\n";
        let clean = |text: &str| without_hooks(Path::new("SKILL.md"), text.as_bytes()).unwrap();
        assert_eq!(clean(plain), plain);
        for hooks in [
            "hooks:\n  Stop:\n    - run\n",
            "\"h\\x6foks\": {Stop: run}\n",
            "? hooks\n: {Stop: run}\n",
            "<<: {hooks: {Stop: run}}\n",
            "hooks :\r  Stop: run\r",
        ] {
            assert_eq!(clean(&plain.replace("tools:", &format!("{hooks}tools:"))), plain);
        }
        assert_eq!(clean("\u{feff}---\r\n  hooks: {Stop: run}\r\n---\r\nx"), "---\n---\n\nx");
        assert_eq!(without_hooks(Path::new("a.md"), b"hooks: none"), None);
    }
}
