//! The list of sessions, and what holds on every screen.

use super::{Bench, command, session};
use crate::ui::draw;
use crate::ui::message::{Load, Message, Watch};
use crate::ui::state::GROUPS;

fn many() -> Bench {
    Bench::new((1..=500).map(|it| session(it, &format!("Job {it}."), "idle")).collect(), Vec::new())
}

#[test]
fn those_that_need_a_person_come_first_and_the_selection_stays() {
    let mut bench = many();
    bench.press("j");
    bench.news(vec![session(7, "Job 7.", "escalated"), session(500, "", "removed")], Vec::new());
    let screen = bench.screen();
    let rows: Vec<_> = screen.lines().skip(3).take(2).collect();
    assert!(rows[0].contains("! escalated") && rows[0].contains("$0.00/$5.00"), "{screen}");
    assert!(rows[1].contains('▶') && rows[1].contains("Job 499."), "{screen}");
    bench.press("G");
    bench.shows(&["Job 1.", "499/499"]);
    bench.press("/JOB 42. idle\n");
    bench.shows(&["Job 42.", "Job 142."]);
    bench.hides("Job 1.");
}

#[test]
fn conflicts_are_checked_one_at_a_time_on_screen_and_again_only_after_a_change() {
    let check = |bench: &mut Bench| {
        let mut checked = 0;
        while let Some(Load::Conflicts(id)) = bench.loads.pop() {
            assert!(bench.loads.is_empty());
            bench.send(Message::Conflicts(id, Vec::new()));
            checked += 1;
        }
        checked
    };
    let mut bench = many();
    assert_eq!(check(&mut bench), 18);
    bench.send(Message::Tick);
    bench.news(vec![session(499, "Job", "running")], Vec::new());
    assert_eq!(check(&mut bench), 0);
    bench.news(vec![session(499, "Job", "idle")], Vec::new());
    assert_eq!(check(&mut bench), 1);
}

#[test]
fn no_key_or_size_breaks_a_screen_or_lets_an_escape_through() {
    let hostile = "\x1b]0;x\x07\u{9b}2J\u{202e}日本語👩\u{200d}💻\r".repeat(9);
    let sessions = vec![session(1, &hostile, "awaiting_input"), session(2, "", "failed")];
    let mut bench = Bench::new(sessions, vec![command(1, &hostile)]);
    let keys: Vec<_> = "12345\n\n\t\x1b\x1b\x1bjkgGJK ?/nmdrsvlhx語".chars().collect();
    let mut seed = 7_u32;
    for (columns, rows) in [(80, 24), (40, 14), (1, 1), (41, 60), (200, 14), (160, 50)] {
        bench.resize(columns, rows);
        for _ in 0..250 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            bench.press(&keys[(seed >> 16) as usize % keys.len()].to_string());
            let is_safe = |c: char| c == '\n' || !(c.is_control() || c == '\u{202e}');
            assert!(bench.screen().chars().all(is_safe), "{}", bench.screen());
        }
    }
}

#[test]
fn an_interactive_run_shows_the_end_of_its_terminal() {
    let mut live = session(1, "Work", "idle");
    (live.mode, live.owner_pid) = (Some(sybra::Mode::Interactive), Some(1));
    let mut bench = Bench::new(vec![live.clone()], Vec::new());
    assert_eq!(bench.state.watch(), None);
    bench.press("\n");
    assert_eq!(bench.state.watch(), Some(Watch::Terminal(live.id.clone())));
    bench.send(Message::Frame(live.id, format!("Welcome{}> \x1b[2J\n\n", "\n".repeat(45))));
    bench.shows(&["Welcome", r"> \x1b[2J", "t attach"]);
    bench.press("p");
    bench.hides("Welcome");
    assert_eq!(bench.state.watch(), None);
}

#[test]
fn the_footer_and_the_help_name_the_keys() {
    let mut bench = Bench::new(vec![session(1, "Work", "running")], vec![command(1, "ls")]);
    bench.press("\n");
    bench.shows(&["y approve", "esc back", "m message", "s stop", "? help", "q quit"]);
    bench.press("?");
    let mut seen = String::new();
    for _ in 0..5 {
        seen += &bench.screen();
        bench.press(" ");
    }
    for binding in GROUPS.iter().flat_map(|(_, bindings)| *bindings) {
        assert!(seen.contains(binding.help), "{}", binding.help);
    }
}

#[test]
fn without_colour_the_risk_and_the_selection_still_show() {
    let mut bench = Bench::new(vec![session(1, "Work", "awaiting_input")], vec![command(1, "ls")]);
    bench.press("2");
    bench.shows(&["▶ RED"]);
    let mut buffer = bench.terminal.backend().buffer().clone();
    draw::remove_colour(&mut buffer);
    let plain = ratatui::style::Color::Reset;
    assert!(buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (plain, plain)));
}
