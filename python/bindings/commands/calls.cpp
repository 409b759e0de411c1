#include <atomic>
#include <deque>
#include <mutex>

#include <halograph/datasets/memory_file.hpp>
#include <halograph/parallel/agreement.hpp>

#include "commands/commands.hpp"

namespace halograph::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;

template <class T>
Strided<T> numbers_in(const Array& array) {
  if (array.dtype() != nb::dtype<T>()) throw nb::type_error("the column has another type");
  return {static_cast<const T*>(array.data()), array.stride(0)};
}

/// One target's errors, with an array for each field.
nb::dict by_node(const FeatureDetail& detail) {
  nb::dict lists;
  const auto add = [&]<class T>(const char* name, T NodeScore::*field) {
    std::vector<T> values;
    values.reserve(detail.nodes.size());
    for (const NodeScore& score : detail.nodes) values.push_back(score.*field);
    lists[name] = array_of(std::move(values));
  };
  add("sequence", &NodeScore::sequence);
  add("node", &NodeScore::node);
  add("count", &NodeScore::count);
  add("mae", &NodeScore::mae);
  add("last_value_mae", &NodeScore::baseline_mae);
  return lists;
}

/// One run of a command. One thread runs it, while another may take its messages or stop it. The
/// library's threads never call into Python.
class CommandCall {
 public:
  CommandCall(std::string command, const std::vector<nb::bytes>& given)
      : command_(std::move(command)) {
    std::vector<std::string> words;
    words.reserve(given.size());
    for (const nb::bytes& word : given) words.emplace_back(word.c_str(), word.size());
    arguments_ = cli::parse_flags(command_, words);
    const auto sender = [this](const char* kind) {
      return [this, kind](std::string_view text) { send(kind, text); };
    };
    arguments_.job.tell = sender("tell");
    arguments_.job.launch.on_stuck = sender("note");
    arguments_.display = {sender("note"), sender("status")};
    arguments_.stop = [this] { return stopped_.load(); };
    // Reading has no `stop` of its own.
    if (reads_) {
      arguments_.display.status = [this](std::string_view text) {
        if (!text.empty() && stopped_) throw Error("it was stopped");
        send("status", text);
      };
    }
  }

  void hold(const std::string& name, const Dataset& dataset) { arguments_.held[name] = dataset; }

  void add_bytes(const std::string& name, const std::vector<Array>& pieces) {
    MemoryBytes bytes;
    for (const Array& piece : pieces) {
      if (piece.size() > 1 && piece.stride(0) != 1) throw nb::type_error("the bytes have gaps");
      bytes.emplace_back(static_cast<const char*>(arrays_.emplace_back(piece).data()),
                         piece.nbytes());
    }
    files_[name] = std::move(bytes);
  }

  /// A column is its array, and then nothing for numbers, the texts for codes, or for times the
  /// zone, which is empty for a wall clock.
  void add_table(const std::string& name, std::vector<std::string> names,
                 const std::vector<nb::tuple>& columns) {
    MemoryTable table{.names = std::move(names)};
    for (const nb::tuple& column : columns) {
      const Array& array = arrays_.emplace_back(nb::cast<Array>(column[0]));
      if (table.columns.empty()) table.rows = static_cast<std::int64_t>(array.size());
      if (std::cmp_not_equal(array.size(), table.rows))
        throw nb::value_error("the columns differ in length");
      table.columns.push_back(column_of(array, column[1]));
    }
    files_[name] = std::move(table);
  }

  void keep_predictions() {
    arguments_.take = [this](const Prediction& prediction) { predictions_.push_back(prediction); };
  }

  void stop() { stopped_ = true; }

  nb::list take_messages() {
    std::unique_lock lock(mutex_);
    const auto taken = std::exchange(messages_, {});
    lock.unlock();
    nb::list list;
    for (const auto& [kind, text] : taken) list.append(nb::make_tuple(kind, text_object(text)));
    return list;
  }

  nb::object run() {
    if (!reads_) without_gil([this] { settle_devices(); });
    std::deque<MemoryFile> opened;
    for (const auto& [name, content] : files_) opened.emplace_back(name, content);
    const auto with = [&](auto* work) { return without_gil([&] { return work(arguments_); }); };
    const auto each = [this](const auto& result) { return this->results_of(result); };
    if (command_ == "fetch") arguments_ = with(cli::do_fetch);
    if (reads_) return nb::cast(std::move(with(cli::do_prepare).dataset));
    if (command_ == "train") return std::visit(each, with(cli::do_train));
    if (command_ == "evaluate") return std::visit(each, with(cli::do_evaluate));
    if (command_ == "backtest") return each(with(cli::do_backtest));
    if (command_ == "forecast") return nb::cast(with(cli::do_forecast));
    if (command_ == "impute") return nb::cast(std::move(with(cli::do_impute).whole));
    throw Error("Python has no command " + command_);
  }

 private:
  void settle_devices() {
    if (process_count() > 1)
      throw Error("Python runs in one process: give `devices`, or use the command under mpirun");
    std::string& devices = arguments_.job.launch.devices;
    // Otherwise each launch would say so itself, past Python's sys.stderr.
    if (const VisibleGpus gpus = devices == "auto" ? visible_gpus() : VisibleGpus{1, ""};
        gpus.count == 0) {
      devices = "cpu";
      if (command_ == "train" || command_ == "backtest")
        send("note", "No GPU (" + gpus.why_none + "): using the CPU.");
    }
  }

  static MemoryColumn column_of(const Array& array, nb::handle more) {
    if (nb::isinstance<nb::list>(more))
      return CodedColumn{numbers_in<std::int32_t>(array), nb::cast<std::vector<std::string>>(more)};
    if (!more.is_none()) {
      const auto zone = nb::cast<std::string>(more);
      return WholeColumn{numbers_in<std::int64_t>(array),
                         {.clock = zone.empty() ? Clock::local : Clock::utc, .zone = zone}};
    }
    if (array.dtype() == nb::dtype<float>()) return numbers_in<float>(array);
    if (array.dtype() == nb::dtype<double>()) return numbers_in<double>(array);
    return WholeColumn{numbers_in<std::int64_t>(array)};
  }

  static nb::dict results_of(const auto& result) { return printed(result); }
  nb::dict results_of(const cli::Scored& scored) {
    nb::dict all = printed(scored.evaluation);
    all["dataset"] = scored.dataset;
    all["targets"] = scored.model.targets();
    nb::list features;
    for (const FeatureDetail& detail : scored.evaluation.features) features.append(by_node(detail));
    all["by_node"] = features;
    nb::list predictions;
    for (auto& [sequence, origin, values, truth] : predictions_) {
      std::vector<std::int64_t> times(scored.model.settings.size.horizon);
      for (std::int64_t ahead = 0; ahead < std::ssize(times); ++ahead)
        times[ahead] = scored.dataset.cadence.advance(origin, ahead);
      predictions.append(nb::make_tuple(sequence, array_of(std::move(times)),
                                        array_of(std::move(values)), array_of(std::move(truth))));
    }
    all["predictions"] = predictions;
    return all;
  }

  void send(const char* kind, std::string_view text) {
    const std::lock_guard lock(mutex_);
    messages_.emplace_back(kind, text);
  }

  std::string command_;
  bool reads_ = command_ == "prepare" || command_ == "fetch";
  cli::Arguments arguments_;
  std::map<std::string, MemoryFile::Content> files_;
  std::vector<Array> arrays_;  ///< That the files point into.
  std::vector<Prediction> predictions_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::vector<std::pair<const char*, std::string>> messages_;
};

}  // namespace

void bind_calls(nb::module_& module) {
  nb::class_<CommandCall>(module, "Call")
      .def(nb::init<std::string, const std::vector<nb::bytes>&>())
      .def("hold", &CommandCall::hold)
      .def("add_bytes", &CommandCall::add_bytes)
      .def("add_table", &CommandCall::add_table)
      .def("keep_predictions", &CommandCall::keep_predictions)
      .def("stop", &CommandCall::stop)
      .def("take_messages", &CommandCall::take_messages)
      .def("run", &CommandCall::run);
}

}  // namespace halograph::python
