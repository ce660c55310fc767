#include "bench/harness/stopwatch.h"

#include <benchmark/benchmark.h>

#include <cmath>
#include <memory>
#include <string>
#include <vector>

struct stopwatch {
    benchmark::State &state;
};

namespace
{

class Recorder : public benchmark::BenchmarkReporter
{
  public:
    Recorder(stopwatch_record_fn record, BenchmarkReporter *display)
        : record_(record), display_(display)
    {
    }

    bool ReportContext(const Context &context) override
    {
        return display_ == nullptr || display_->ReportContext(context);
    }

    void ReportRuns(const std::vector<Run> &runs) override
    {
        for (const Run &run : runs) {
            const char *const name = run.run_name.function_name.c_str();
            record_(name, "ns", run.GetAdjustedRealTime());
            for (const auto &counter : run.counters) {
                record_(name, counter.first.c_str(), counter.second.value);
            }
        }
        if (display_ != nullptr) {
            display_->ReportRuns(runs);
        }
    }

    void Finalize() override
    {
        if (display_ != nullptr) {
            display_->Finalize();
        }
    }

  private:
    stopwatch_record_fn record_;
    BenchmarkReporter *display_;
};

// Version 1.6.1 has no call that makes the reporter of --benchmark_format.
benchmark::BenchmarkReporter *new_display(const std::string &format)
{
    if (format == "json") {
        return new benchmark::JSONReporter;
    }
    if (format == "csv") {
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        return new benchmark::CSVReporter;
    }
    return new benchmark::ConsoleReporter(benchmark::ConsoleReporter::OO_None);
}

} // namespace

void stopwatch_initialize(int *argc, char **argv)
{
    benchmark::Initialize(argc, argv);
}

void stopwatch_describe(const char *key, const char *value)
{
    benchmark::AddCustomContext(key, value);
}

void stopwatch_register(const char *name, stopwatch_measure_fn measure, void *context)
{
    const auto run = [measure, context](benchmark::State &state) {
        stopwatch watch{state};
        measure(context, &watch);
    };
    // Left to choose the number of iterations, the library would run out of fresh keys. Its default
    // clock would leave out waits for the disk.
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library's registry owns it
    benchmark::RegisterBenchmark(name, run)->Iterations(1)->Repetitions(1)->UseRealTime()->Unit(
        benchmark::kNanosecond);
}

size_t stopwatch_run(stopwatch_record_fn record, const char *format)
{
    const std::unique_ptr<benchmark::BenchmarkReporter> display(
        format != nullptr ? new_display(format) : nullptr);
    Recorder recorder(record, display.get());
    const size_t count = benchmark::RunSpecifiedBenchmarks(&recorder);
    benchmark::Shutdown();
    return count;
}

void stopwatch_start(stopwatch *watch, uint64_t item_count)
{
    // The batch overshoots the one iteration asked for, and the library divides by what really ran.
    watch->state.KeepRunningBatch(static_cast<benchmark::IterationCount>(item_count));
}

void stopwatch_stop(stopwatch *watch)
{
    watch->state.KeepRunning();
}

void stopwatch_note(stopwatch *watch, const char *metric, double value)
{
    if (std::isfinite(value)) {
        watch->state.counters[metric] = value;
    }
}

void stopwatch_label(stopwatch *watch, const char *text)
{
    watch->state.SetLabel(text);
}
