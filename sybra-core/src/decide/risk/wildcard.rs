//! Wildcard matching without recursion, over letters, words or path components.

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters.
pub(in crate::decide) fn text(pattern: &str, text: &str) -> bool {
    sequence(pattern.as_bytes(), text.as_bytes(), |&byte| byte == b'*', |a, b| a == b)
}

/// Whether `items` fit `pattern`, in which an element that `is_star` stands for any run of items
/// and every other for one item that it `fits`.
pub(in crate::decide) fn sequence<P, T>(
    pattern: &[P],
    items: &[T],
    is_star: impl Fn(&P) -> bool,
    fits: impl Fn(&P, &T) -> bool,
) -> bool {
    let (mut at, mut item) = (0, 0);
    let mut retry = None;
    while item < items.len() {
        match (pattern.get(at), retry) {
            (Some(element), _) if is_star(element) => {
                at += 1;
                retry = Some((at, item));
            }
            (Some(element), _) if fits(element, &items[item]) => (at, item) = (at + 1, item + 1),
            (_, Some((after_star, from))) => {
                (at, item) = (after_star, from + 1);
                retry = Some((at, item));
            }
            (_, None) => return false,
        }
    }
    pattern[at..].iter().all(is_star)
}
