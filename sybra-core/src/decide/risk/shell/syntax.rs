//! Walks the parsed script: lists, pipelines, blocks and redirections.

use std::mem;

use brush_parser::ast::{
    self, AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, ExtendedTestExpr,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect, SeparatorOperator,
    UnaryPredicate,
};

use super::lift::{Piece, Script};
use super::{Access, Input, Level, Shell, UNKNOWN, Word};

impl Shell<'_> {
    pub(super) fn lifted(&mut self, script: &Script) {
        if script.skeleton.contains("}>") || script.skeleton.contains("}<") {
            self.survey.note(Level::Yellow, "a redirection may set a variable");
        }
        match self.parse(&script.skeleton) {
            Ok(program) => {
                program.complete_commands.iter().for_each(|list| self.list(list, &script.pieces));
            }
            Err(why) => self.give_up(why),
        }
    }

    fn list(&mut self, list: &ast::CompoundList, pieces: &[Piece]) {
        for ast::CompoundListItem(chain, separator) in &list.0 {
            self.chain(chain, pieces);
            if matches!(separator, SeparatorOperator::Async) {
                self.survey.note(Level::Framing, "starts a background job");
            }
        }
    }

    /// Follows `a && b || c`, keeping apart where success and failure leave the shell.
    fn chain(&mut self, chain: &ast::AndOrList, pieces: &[Piece]) {
        let mut on_failure = self.copy_dirs();
        self.pipeline(&chain.first, pieces);
        for link in &chain.additional {
            match link {
                AndOr::And(next) => {
                    on_failure.extend(self.copy_dirs());
                    self.pipeline(next, pieces);
                }
                AndOr::Or(next) => {
                    self.may_be_in(mem::take(&mut on_failure));
                    self.perhaps(|shell| shell.pipeline(next, pieces));
                }
            }
        }
        self.may_be_in(on_failure);
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, pieces: &[Piece]) {
        if pipeline.timed.is_some() {
            self.survey.found(Level::Framing, "time", "runs another command");
        }
        let outer = self.input.clone();
        match &pipeline.seq[..] {
            [] => {}
            [only] if !pipeline.bang => self.command(only, pieces),
            [stages @ .., last] => {
                for stage in stages {
                    self.in_child(|shell| shell.command(stage, pieces));
                    self.input = Input::PIPE;
                }
                self.perhaps(|shell| shell.command(last, pieces));
            }
        }
        self.input = outer;
    }

    fn command(&mut self, command: &Command, pieces: &[Piece]) {
        self.nested(|shell| match command {
            Command::Simple(command) => shell.simple(command, pieces),
            Command::Compound(block, redirects) => {
                shell.redirects(redirects.as_ref(), pieces);
                shell.block(block, pieces);
            }
            Command::Function(function) => {
                shell.survey.note(Level::Yellow, "defines a function");
                // A function can be called with anything on its input.
                shell.input = Input::PIPE;
                shell.redirects(function.body.1.as_ref(), pieces);
                shell.block(&function.body.0, pieces);
            }
            Command::ExtendedTest(test, redirects) => {
                shell.redirects(redirects.as_ref(), pieces);
                shell.survey.found(Level::Yellow, "[[", "can evaluate expressions");
                shell.extended_test(&test.expr, pieces);
            }
        });
    }

    fn simple(&mut self, command: &ast::SimpleCommand, pieces: &[Piece]) {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(_, word) => assignments.push(self.whole(&word.value, pieces)),
                other => self.item(other, pieces, &mut words),
            }
        }
        words.extend(command.word_or_name.iter().flat_map(|name| self.expand(&name.value, pieces)));
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, pieces, &mut words);
        }
        if assignments.is_empty() {
            return self.run(&words);
        }
        self.survey.enter(assignments.iter().chain(&words).map(|word| word.text.clone()).collect());
        assignments.iter().for_each(|assignment| self.assign(assignment));
        if !words.is_empty() {
            assignments.iter().for_each(|assignment| self.export(assignment));
        }
        self.run(&words);
        self.survey.leave();
    }

    fn item(&mut self, item: &Item, pieces: &[Piece], words: &mut Vec<Word>) {
        match item {
            Item::IoRedirect(redirect) => self.redirect(redirect, pieces),
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                if word.value.contains('(') {
                    self.survey.note(Level::Yellow, "sets an array");
                }
                words.extend(self.expand(&word.value, pieces));
            }
            Item::ProcessSubstitution(kind, inner) => {
                self.process_substitution(kind, inner, pieces);
                words.push(Word::literal(Word::PIPE));
            }
        }
    }

    fn process_substitution(
        &mut self,
        kind: &ast::ProcessSubstitutionKind,
        inner: &ast::SubshellCommand,
        pieces: &[Piece],
    ) {
        self.survey.note(Level::Framing, "uses a command as a file");
        let outer = self.input.clone();
        if matches!(kind, ast::ProcessSubstitutionKind::Write) {
            self.input = Input::PIPE;
        }
        self.in_child(|shell| shell.list(&inner.list, pieces));
        self.input = outer;
    }

    fn block(&mut self, block: &CompoundCommand, pieces: &[Piece]) {
        if !matches!(block, CompoundCommand::Subshell(_) | CompoundCommand::BraceGroup(_)) {
            self.survey.note(Level::Framing, "has a loop or a condition");
        }
        match block {
            CompoundCommand::Subshell(inner) => self.in_child(|s| s.list(&inner.list, pieces)),
            CompoundCommand::BraceGroup(inner) => self.list(&inner.list, pieces),
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition, pieces);
                self.list(&clause.then, pieces);
                for branch in clause.elses.iter().flatten() {
                    branch.condition.iter().for_each(|list| self.list(list, pieces));
                    self.list(&branch.body, pieces);
                }
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0, pieces);
                self.list(&clause.1.list, pieces);
            }
            CompoundCommand::ForClause(clause) => self.for_loop(clause, pieces),
            CompoundCommand::CaseClause(clause) => {
                self.whole(&clause.value.value, pieces);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|word| drop(self.whole(&word.value, pieces)));
                    case.cmd.iter().for_each(|list| self.list(list, pieces));
                }
            }
            CompoundCommand::Arithmetic(sum) => drop(self.whole(&sum.expr.value, pieces)),
            CompoundCommand::ArithmeticForClause(clause) => {
                for part in [&clause.initializer, &clause.condition, &clause.updater] {
                    part.iter().for_each(|part| drop(self.whole(&part.value, pieces)));
                }
                self.list(&clause.body.list, pieces);
            }
            CompoundCommand::Coprocess(process) => {
                self.survey.found(Level::Yellow, "coproc", "starts a background job");
                process.name.iter().for_each(|name| drop(self.whole(&name.value, pieces)));
                self.input = Input::PIPE;
                self.in_child(|shell| shell.command(&process.body, pieces));
            }
        }
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand, pieces: &[Piece]) {
        let name = &clause.variable_name;
        // Shells and programs act on upper-case names, proxy settings and zsh's `path`.
        if name.contains(|c: char| !c.is_ascii_lowercase()) || name.ends_with("path") {
            self.survey.found(Level::Yellow, name, "is set");
        }
        for value in clause.values.iter().flatten() {
            for word in self.expand(&value.value, pieces) {
                self.possible_path(&word, Access::Read);
            }
        }
        self.variables.insert(name.clone(), UNKNOWN.to_string().into());
        self.list(&clause.body.list, pieces);
    }

    fn extended_test(&mut self, test: &ExtendedTestExpr, pieces: &[Piece]) {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.extended_test(left, pieces);
                self.extended_test(right, pieces);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.extended_test(inner, pieces);
            }
            ExtendedTestExpr::UnaryTest(predicate, word) => {
                use UnaryPredicate::{StringHasNonZeroLength, StringHasZeroLength};
                let word = self.whole(&word.value, pieces);
                if !matches!(predicate, StringHasZeroLength | StringHasNonZeroLength) {
                    self.path(&word, Access::Read);
                }
            }
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.whole(&left.value, pieces);
                self.whole(&right.value, pieces);
            }
        }
    }

    fn redirects(&mut self, redirects: Option<&ast::RedirectList>, pieces: &[Piece]) {
        redirects.iter().flat_map(|list| &list.0).for_each(|each| self.redirect(each, pieces));
    }

    fn redirect(&mut self, redirect: &IoRedirect, pieces: &[Piece]) {
        match redirect {
            IoRedirect::File(_, _, Target::Fd(_)) => {}
            IoRedirect::File(_, _, Target::Duplicate(word)) if is_descriptor(&word.value) => {}
            IoRedirect::File(_, direction, Target::ProcessSubstitution(kind, inner)) => {
                self.process_substitution(kind, inner, pieces);
                if matches!(direction, Kind::Read) {
                    self.input = Input::PIPE;
                }
            }
            IoRedirect::File(_, Kind::Read, Target::Filename(word)) => {
                self.redirect_file(word, Access::Read, pieces);
            }
            IoRedirect::File(_, _, Target::Filename(word) | Target::Duplicate(word))
            | IoRedirect::OutputAndError(word, _) => {
                self.redirect_file(word, Access::Write, pieces)
            }
            IoRedirect::HereString(descriptor, word) => {
                let word = self.whole(&word.value, pieces);
                if word.is_unsure {
                    self.survey.note(Level::Framing, "its input is only known when it runs");
                }
                // A shell could read any of several texts, and only one is kept.
                let is_piped = self.input.text.is_some() || !matches!(descriptor, None | Some(0));
                self.input = Input { is_piped, text: Some(word.text.into()) };
            }
            IoRedirect::HereDocument(..) => self.give_up("a here-document is out of place"),
        }
    }

    fn redirect_file(&mut self, target: &ast::Word, access: Access, pieces: &[Piece]) {
        for word in self.expand(&target.value, pieces) {
            self.path(&word, access);
            if word.is_unsure {
                self.survey.note(Level::Yellow, "redirects to a file only known when it runs");
            }
        }
    }
}

fn is_descriptor(word: &str) -> bool {
    word == "-" || word.bytes().all(|byte| byte.is_ascii_digit())
}
