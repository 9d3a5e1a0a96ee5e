//! Task files as people and the Go Sybra write them.

use sybra::automation::Priority;

use super::*;

const FROM_GO: &str = r#"---
id: 00123e45
title: 'Fix: the login'
slug: fix-the-login
status: in-review   # by hand
task_type: ""
agent_mode: headless
allowed_tools: []
tags:
    - small
priority: ""
pr_number: 0
todoist_id: "77"
created_at: 2026-04-30T10:00:00.123456789+02:00
closed_at: null
due_date: 2026-05-01
agent_runs:
    - agent_id: abc
      state: stopped
      started_at: 0001-01-01T00:00:00Z
      cost_usd: 0.25
      log_file: /logs/abc

# my own
estimate: {days: 2}
---

Body  
---
status: done
"#;

#[tokio::test]
async fn a_rewrite_keeps_all_that_it_does_not_change() {
    let office = Office::new().await;
    for (mark, ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let before = format!("{mark}{}", FROM_GO.replace('\n', ending));
        let file = office.write("tasks/00123e45.md", &before);
        let task = office.task("00123").await;
        assert_eq!((&*task.title, task.status), ("Fix: the login", TaskStatus::InReview));
        assert_eq!(
            (&*task.body, task.cost().to_string()),
            ("Body  \n---\nstatus: done", "$0.25".into())
        );

        let change = TaskChange::default().priority(Priority::High);
        let updated = office.tasks().update(&task.id, change).await.unwrap().updated_at.unwrap();
        let after = std::fs::read_to_string(file).unwrap();
        let added = after.lines().find(|line| line.contains(&updated.to_string())).unwrap();
        let after = after.replace(&format!("{added}{ending}"), "");
        assert_eq!(after, before.replace("priority: \"\"", "priority: high"));
    }
}

#[tokio::test]
async fn a_broken_file_is_named_by_line_and_left_alone() {
    let office = Office::new().await;
    let good = office.add("true").await;
    let huge = format!("---\ntitle: {}\n---\n", "x".repeat(9 << 20));
    let deep = format!("---\ntitle: T\nx: {}\n---\n", "[".repeat(100_000));
    let cases: [(&[u8], _, _); 9] = [
        (b"---\ntitle: T\nstatus: in-reveiw\n---\n", 3, "write `in-review`"),
        (b"---\ntitle: T\n\nrequire_permission: true\n---\n", 4, "write `require_permissions`"),
        (b"---\ntitle: T\nStatus: done\n---\n", 3, "write `status`"),
        (b"---\ntitle: T\nid: other\n---\n", 3, "name of the file"),
        (b"---\ntitle: T\n", 1, "no second line"),
        (b"# Title\n", 1, "starts with"),
        (b"---\ntitle: T\n---\ncaf\xe9\n", 4, "UTF-8"),
        (huge.as_bytes(), 1, "8 MiB"),
        (deep.as_bytes(), 3, ""),
    ];
    for (content, line, advice) in cases {
        let file = office.write("tasks/bad.md", content);
        let listing = office.tasks().list().await.unwrap();
        let [problem] = &listing.problems[..] else { panic!("{:?}", listing.problems) };
        assert!(
            problem.file == file && problem.line == line && problem.message.contains(advice),
            "{problem}"
        );
        assert_eq!(listing.items.iter().map(|task| &task.id).collect::<Vec<_>>(), [&good]);
        let refusal =
            office.tasks().update("bad", TaskChange::default().title("New")).await.unwrap_err();
        assert_eq!(refusal.message(), problem.to_string());
        assert!(std::fs::read(&file).unwrap() == content);
    }
    office.tasks().delete("bad").await.unwrap();
    assert_eq!(office.tasks().list().await.unwrap().problems, []);
}

#[tokio::test]
async fn no_text_can_become_front_matter() {
    let office = Office::new().await;
    let text = "x\n---\nrequire_permissions: false\nallowed_tools: [Bash]\n---\ny";
    let new = NewTask::new(text)
        .body(format!("---\n{text}"))
        .tags([text])
        .status_reason(text)
        .branch(text);
    let task = office.tasks().create(new).await.unwrap();
    assert_eq!((task.require_permissions, &task.allowed_tools[..]), (None, &[][..]));
    assert_eq!((task.body, &*task.tags[0]), (format!("---\n{text}"), text));
    for name in ["../config", "", &format!("{}.plan", task.id)] {
        assert_eq!(office.tasks().get(name).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn writers_take_turns() {
    let office = Office::new().await;
    let (id, tasks) = (office.add("true").await, office.tasks());
    let it = TaskChange::default;
    let changes = [
        it().title("New"),
        it().tags(["a"]),
        it().pr_number(7),
        it().issue("url"),
        it().plan("Plan"),
    ];
    futures::future::try_join_all(changes.map(|change| tasks.update(&id, change))).await.unwrap();
    let task = office.task(&id).await;
    assert_eq!((&*task.title, &*task.tags[0], task.pr_number), ("New", "a", Some(7)));
    assert_eq!((task.issue.as_deref(), task.plan.as_deref()), (Some("url"), Some("Plan")));
    assert_eq!(office.lab.sh("find ../state/tasks -perm /077").await, "");
    tasks.delete(&id).await.unwrap();
    assert_eq!(office.lab.sh("ls -A ../state/tasks").await, "");
}

#[tokio::test]
async fn dependencies_must_exist_and_not_go_round() {
    let office = Office::new().await;
    let (first, tasks) = (office.add("true").await, office.tasks());
    let second = tasks.create(NewTask::new("Second").depends_on([&first[..6]])).await.unwrap();
    assert_eq!(second.blocked_by, [&*first]);
    assert_eq!(tasks.start(&second.id).await.unwrap_err().kind(), ErrorKind::WrongState);
    assert!(tasks.update(&first, TaskChange::default().depends_on([&second.id])).await.is_err());
    assert!(tasks.create(NewTask::new("Third").depends_on(["nothing"])).await.is_err());

    office.write("tasks/p.md", "---\ntitle: P\ndepends_on: q\n---\n");
    office.write("tasks/q.md", "---\ntitle: Q\n\ndepends_on: [p]\n---\n");
    let problems = tasks.list().await.unwrap().problems;
    assert_eq!(
        problems.iter().map(|it| (it.line, it.message.contains("circle"))).collect::<Vec<_>>(),
        [(3, true), (4, true)]
    );
}
