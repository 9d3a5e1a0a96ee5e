//! A long transcript is read a page at a time.

use super::{Bench, session};
use crate::ui::message::{Growth, Load, Message, News, Page, Part};

/// Serves pages of a transcript with one row for each event, and counts them.
fn serve(bench: &mut Bench, last_seq: u64) -> usize {
    let mut pages = 0;
    while let Some(load) = bench.loads.pop() {
        let Load::Page(key, _) = load else { continue };
        let events = match key.part {
            Part::End => last_seq - 199..=last_seq,
            Part::Before(seq) => seq.saturating_sub(200).max(1)..=seq - 1,
            Part::After(seq) => seq + 1..=last_seq.min(seq + 200),
        };
        let rows = events.clone().map(|seq| (seq, format!("<{seq}>").into())).collect();
        bench.send(Message::Page(key, Ok(Page { events, last_seq, rows })));
        pages += 1;
    }
    pages
}

fn grow(bench: &mut Bench, last_seq: u64) -> usize {
    let journals = [("00000001".parse().unwrap(), Growth { last_seq, has_worked: false })].into();
    bench.send(Message::News(News { journals, ..News::default() }));
    serve(bench, last_seq)
}

fn opened() -> Bench {
    let mut bench = Bench::new(vec![session(1, "Work", "running")], Vec::new());
    bench.press("\n");
    assert_eq!(serve(&mut bench, 100_000), 1);
    bench.shows(&["<100000>"]);
    bench
}

#[test]
fn it_opens_at_the_end_and_follows_it() {
    let mut bench = opened();
    assert_eq!(grow(&mut bench, 100_003), 1);
    bench.shows(&["<100000>", "<100003>"]);
    assert_eq!(grow(&mut bench, 200_000), 1);
    bench.shows(&["<200000>"]);
}

#[test]
fn scrolling_skips_nothing_and_holds_few_rows() {
    let mut bench = opened();
    let top = |bench: &Bench| bench.state.pane.as_ref().unwrap().transcript.place().unwrap().0;
    bench.press("k");
    for (key, step) in [("b", -14), (" ", 14)] {
        for _ in 0..400 {
            let before = top(&bench);
            bench.press(key);
            serve(&mut bench, 100_000);
            assert_eq!(top(&bench), before.strict_add_signed(step));
            assert!(bench.state.pane.as_ref().unwrap().transcript.rows_held() < 4_100);
        }
    }
}

#[test]
fn a_reader_keeps_their_place_through_news_and_a_resize() {
    let mut bench = opened();
    bench.press("g");
    serve(&mut bench, 100_000);
    bench.press("jj");
    assert_eq!(grow(&mut bench, 100_500), 0);
    bench.resize(100, 24);
    serve(&mut bench, 100_500);
    bench.shows(&["<3>", "event 3 of 100500"]);
    bench.hides("<2>");
    bench.press("G");
    serve(&mut bench, 100_500);
    bench.shows(&["<100500>"]);
}
