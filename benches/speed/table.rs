//! Samples, and the rows that report their medians.

use std::time::Instant;

/// Repeated measurements of one thing.
#[derive(Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// Adds how many milliseconds `work` takes.
    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let result = work.await;
        self.0.push(start.elapsed().as_secs_f64() * 1000.0);
        result
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() * percent / 100]
    }
}

/// One job, done by a peer, by the command line and by the library.
#[derive(Default)]
pub struct Race {
    pub peer: Samples,
    pub cli: Samples,
    pub library: Samples,
}

impl Race {
    /// Prints the medians, and how many times better than the peer's each is.
    pub fn print(&self, job: &str, peer: &str, unit: &str) {
        let theirs = self.peer.median();
        let cell = |ours: &Samples| match ours.0.is_empty() {
            true => String::new(),
            false => format!("{:.1} {unit}, {:.2}x", ours.median(), theirs / ours.median()),
        };
        println!(
            "| {job} | {peer} | {theirs:.1} {unit} | {} | {} |",
            cell(&self.cli),
            cell(&self.library)
        );
    }
}

/// Jobs that are timed at one size, and again at ten times that.
#[derive(Default)]
pub struct Growth(Vec<(String, Vec<f64>)>);

impl Growth {
    /// Times a job that cannot be repeated.
    pub async fn once<T>(&mut self, job: &str, work: impl Future<Output = T>) -> T {
        let mut samples = Samples::default();
        let result = samples.time(work).await;
        self.add(job, &samples);
        result
    }

    /// Takes the median of three.
    pub async fn time<T>(&mut self, job: &str, work: impl AsyncFn() -> T) {
        let mut samples = Samples::default();
        for _ in 0..3 {
            samples.time(work()).await;
        }
        self.add(job, &samples);
    }

    fn add(&mut self, job: &str, samples: &Samples) {
        match self.0.iter_mut().find(|(name, _)| name == job) {
            Some((_, times)) => times.push(samples.median()),
            None => self.0.push((job.to_owned(), vec![samples.median()])),
        }
    }

    pub fn print(&self, sizes: &str) {
        for (job, times) in &self.0 {
            println!("| {sizes} | `{job}` | {:.1} ms | {:.1} ms |", times[0], times[1]);
        }
    }
}
