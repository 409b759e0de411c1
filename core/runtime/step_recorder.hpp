#pragma once

#include <deque>
#include <functional>
#include <vector>

#include <halograph/core/command.hpp>

namespace halograph {

/// Sends commands to the communicator, and replays steps that repeat.
///
/// Inside a step, commands are listed instead of run. A list seen for the first time is then run
/// one by one; one that repeats is captured, and replayed from then on. Since a command holds every
/// address and number that it uses, an equal list is the same work, and a replay is never stale.
///
/// A step is cut into *pieces* that grow in length, so that the device runs one while the host
/// lists the next. A lone rank counts commands, and several ranks count rounds of halos. They must
/// all capture and replay together, so they agree once for each piece.
class StepRecorder {
 public:
  StepRecorder(Communicator& communicator, const Context::Settings& settings);

  void submit(Command command);
  void step(const std::function<void()>& body);
  /// Runs what the open step has listed, and the rest of that step as it comes.
  void interrupt();
  /// Has the ranks compare this at the next step that begins.
  void require_same(const char* name, double value);

  [[nodiscard]] bool forbids_reads() const { return in_step_ && settings_.capture; }
  [[nodiscard]] StepCounts counts() const { return counts_; }

 private:
  struct Known {
    std::vector<Command> commands;
    std::function<void()> replay;
    std::int64_t last_used = 0;
    std::int64_t repeats = 0;  ///< Since it was first seen, or since its capture.
  };

  struct Setting {
    const char* name;
    double value;
  };

  /// Bit i says that the step equals `Piece::known[i]`.
  using Matches = std::uint32_t;
  static constexpr int most_known = 24;
  static constexpr Matches completed = Matches{1} << most_known;
  /// Where a rank is: at a cut, or at the last agreement of its step.
  static constexpr Matches cutting = completed << 1U;
  static constexpr Matches ending = completed << 2U;
  /// A capture that is dropped after fewer replays counts as wasted.
  static constexpr int replays_to_pay = 8;

  /// Each piece is this much longer than the last. Were it much longer, the device would wait for
  /// it.
  static constexpr std::size_t first_piece = 8;
  static constexpr std::size_t first_rounds = 4;

  struct Piece {
    std::array<Known, most_known> known;
    /// Rises with each capture that is dropped before it has paid, as among many shuffled steps.
    std::int64_t repeats_to_capture = 1;
  };
  /// A step's outcome is the highest of its pieces'.
  enum class Outcome { replayed, captured, eager };

  std::size_t rounds_ = 0;
  bool may_cut_after(const Command& command);
  void run_piece(Matches place);
  Outcome run_or_replay(Piece& piece, std::vector<Command>& commands, Matches shared);
  void abandon();
  void remember(Piece& piece, std::vector<Command>& commands);
  Matches agree(Matches mine);
  Matches agree_on_end(Matches mine);
  void execute(const std::vector<Command>& commands);
  void execute(const Command& command);
  void all_gather(const AllGather& gather);
  void begin_exchange(const BeginExchange& exchange);

  Communicator& communicator_;
  Context::Settings settings_;
  bool in_step_ = false;
  bool listing_ = false;
  std::vector<Command> listed_;
  std::vector<Setting> for_next_step_;
  std::vector<Setting> for_this_step_;
  std::deque<Piece> pieces_;
  std::size_t piece_ = 0;  ///< The one that is being listed.
  bool may_cut_ = false;
  Outcome outcome_ = Outcome::eager;
  std::int64_t clock_ = 0;
  StepCounts counts_;
};

}  // namespace halograph
