// To add a kind of change, write a member of Mutator and call it from its constructor.
//
// A change that could hardly ever alter a result is left out, since it would only lower every score: `<` for `<=`
// between floating-point numbers, or the last bit of a large constant.
#include "gpu/virtual/coverage/mutants.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "gpu/virtual/coverage/idioms.h"
#include "support/error.h"
#include "support/text.h"

namespace lockstep::vgpu {
namespace {

using ptx::Operand;
using ptx::Statement;

constexpr uint32_t kMostChanges = 8;  // of one statement
constexpr std::string_view kScratch = "%mutant_old", kUpdated = "%mutant_new";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// The layout of local arrays is read from these.
bool names_the_frame(const Operand& operand) {
  return operand.name == "%SP" || operand.name == "%SPL" || operand.name.starts_with("__local_depot");
}

Operand integer(uint64_t value) { return {.kind = Operand::Kind::integer, .value = value}; }

struct Change {
  std::string kind, words;
  std::vector<Statement> statements;  // that take the place of the one
};

class Mutator {
 public:
  Mutator(const ptx::Body& body, size_t at, ptx::Spellings& spellings)
      : statement_(body.statements[at]),
        holds_distance_(holds_butterfly_distance(body, at)),
        is_stored_zero_(is_stored_zero(body, at)),
        operands_(statement_.operands),
        spellings_(spellings),
        parts_(split(statement_.opcode, '.')) {
    const std::optional<Type> type = type_named(parts_.back());
    if (has("param") || std::ranges::any_of(operands_, names_the_frame)) return;
    drop();
    drop_mask();
    if (!type || operands_.size() < 2) return;
    type_ = *type;
    if (!is_one_of(name(), {"add", "sub", "xor", "fma", "mad"}) || !ends_with_zero(body, at)) change_operator();
    if (name() != "abs" || !only_feeds_nan_tests(body, at)) drop_function();
    change_comparison();
    change_constants();
    change_index();
    make_plain();
    if (changes.size() > kMostChanges) changes.resize(kMostChanges);
  }

  Type type() const { return type_; }

  std::vector<Change> changes;

 private:
  const std::string& name() const { return parts_.front(); }
  bool has(std::string_view modifier) const {
    return std::find(parts_.begin(), parts_.end(), modifier) != parts_.end();
  }
  bool is_real() const { return type_ >= Type::f16 && type_ <= Type::f64; }
  std::string untyped() const { return type_ == Type::pred ? "pred" : fmt::format("b{}", 8 * size_of(type_)); }
  std::string memory() const {
    return has("shared") || has("shared::cta") ? "shared" : has("local") ? "local" : "global";
  }

  Statement with(const std::string& opcode, std::vector<Operand> operands) const {
    Statement other = statement_;
    other.opcode = spellings_.emplace_back(opcode);
    other.operands = std::move(operands);
    return other;
  }
  // With one part of the opcode replaced.
  Statement respelt(size_t part, std::string_view word) const {
    std::vector<std::string> parts = parts_;
    parts[part] = word;
    return with(join(parts, "."), operands_);
  }
  Statement plainly(std::string_view operation, std::vector<Operand> operands) const {
    return with(fmt::format("{}.{}", operation, parts_.back()), std::move(operands));
  }
  void add(const char* kind, std::string words, Statement statement) {
    changes.push_back({kind, std::move(words), {std::move(statement)}});
  }

  void drop() {
    std::string what;
    if (name() == "st" || name() == "stmatrix")
      what = fmt::format("a store to {} memory", name() == "st" ? memory() : "shared");
    if (name() == "red") what = "an atomic update";
    if (name() == "membar" || name() == "fence") what = "a memory fence";
    if ((name() == "bar" || name() == "barrier") && has("sync")) what = has("warp") ? "a warp's barrier" : "a barrier";
    if (name() == "cp" && (has("wait_group") || has("wait_all"))) what = "a wait for asynchronous copies";
    if (!what.empty()) add("dropped", what + " is dropped", with("", {}));
  }

  void drop_mask() {
    if (statement_.guard.name.empty() || !is_one_of(name(), {"ld", "st", "atom", "red"})) return;
    Statement unmasked = statement_;
    unmasked.guard = {};
    add("dropped",
        fmt::format("{} loses its mask", name() == "ld"   ? "a load"
                                         : name() == "st" ? "a store"
                                                          : "an atomic"),
        unmasked);
  }

  void change_operator() {
    struct Swap {
      std::string_view from, to, old_words, new_words;
    };
    static constexpr Swap kSwaps[] = {
        {"add", "sub", "+", "-"}, {"sub", "add", "-", "+"}, {"min", "max", "min", "max"}, {"max", "min", "max", "min"},
        {"and", "or", "&", "|"},  {"or", "and", "|", "&"},  {"xor", "or", "^", "|"}};
    const auto note = [&](std::string_view from, std::string_view to, Statement statement) {
      const char* of = is_real() ? "floating-point" : type_ == Type::pred ? "logical" : "integer";
      add("operator", fmt::format("{} {} becomes {}", of, from, to), std::move(statement));
    };
    for (const Swap& swap : kSwaps) {
      if (name() == swap.from) note(swap.old_words, swap.new_words, respelt(0, swap.to));
    }
    if (name() == "mul" && (is_real() || has("lo"))) note("*", "+", plainly("add", operands_));
    if (name() == "div") note("/", is_real() ? "*" : "%", plainly(is_real() ? "mul" : "rem", operands_));
    if (name() == "rem") note("%", "/", plainly("div", operands_));
    if (operands_.size() != 4) return;
    const std::vector<Operand> factors(operands_.begin(), operands_.end() - 1);
    if ((name() == "fma" || name() == "mad") && !has("cc")) {
      note("a * b + c", "a * b", plainly(is_real() ? "mul" : "mul." + parts_[1], factors));
    }
    if (name() == "selp") {
      add("operator", "c ? a : b becomes c ? b : a",
          plainly("selp", {operands_[0], operands_[2], operands_[1], operands_[3]}));
    }
  }

  void drop_function() {
    if (!is_one_of(name(), {"neg", "abs", "not", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "tanh", "sin", "cos"})) return;
    add("operator", fmt::format("{}(x) becomes x", name()), with("mov." + untyped(), operands_));
  }

  void change_comparison() {
    struct Relation {
      std::string_view name, sign, opposite, neighbour;
    };
    // Those that end in u also hold for NaN, and the last four are for unsigned integers.
    static constexpr Relation kRelations[] = {
        {"eq", "==", "ne"},      {"ne", "!=", "eq"},       {"lt", "<", "ge", "le"}, {"le", "<=", "gt", "lt"},
        {"gt", ">", "le", "ge"}, {"ge", ">=", "lt", "gt"}, {"equ", "==", "neu"},    {"neu", "!=", "equ"},
        {"ltu", "<", "geu"},     {"leu", "<=", "gtu"},     {"gtu", ">", "leu"},     {"geu", ">=", "ltu"},
        {"nan", "isnan", "num"}, {"num", "!isnan", "nan"}, {"lo", "<", "hs", "ls"}, {"ls", "<=", "hi", "lo"},
        {"hi", ">", "ls", "hs"}, {"hs", ">=", "lo", "hi"}};
    const auto named = [](std::string_view word) { return std::ranges::find(kRelations, word, &Relation::name); };
    const Relation* relation = name() == "setp" || name() == "set" ? named(parts_[1]) : std::end(kRelations);
    if (relation == std::end(kRelations)) return;
    for (const std::string_view other : {relation->opposite, is_real() ? "" : relation->neighbour}) {
      if (other.empty()) continue;
      add("comparison",
          fmt::format("{} {} becomes {}", is_real() ? "floating-point" : "integer", relation->sign, named(other)->sign),
          respelt(1, other));
    }
  }

  template <class Real, class Bits>
  static std::string change_real(uint64_t& bits) {
    const auto before = std::bit_cast<Real>(static_cast<Bits>(bits));
    const Real after = before == 0 ? 1 : std::isfinite(2 * before) ? 2 * before : 0;
    bits = std::bit_cast<Bits>(after);
    return fmt::format("the constant {:g} becomes {:g}", before, after);
  }

  // A large one is a mask, or the bits of a floating-point number. A butterfly whose distance is one more still reaches
  // every lane, a bool of 2 is still true, and an index's mask that is halved keeps every bit that matters.
  std::string change_integer(uint64_t& bits) const {
    constexpr int64_t kLarge = 1 << 20;
    const auto before = static_cast<int64_t>(bits);
    int64_t after = before / 2;
    const bool is_true = before == 1 && size_of(type_) == 2 && is_one_of(name(), {"mov", "selp"});
    if (before > -kLarge && before < kLarge && !holds_distance_ && !is_true) {
      after = before + 1;
    } else if (name() == "and" && before % 2 == 0) {
      after = static_cast<int64_t>(bits & (bits - 1));
    }
    bits = static_cast<uint64_t>(after);
    return fmt::format("the constant {} becomes {}", before, after);
  }

  // As an integer, 1 would be the smallest subnormal number.
  std::string change_stored_zero(uint64_t& bits) const {
    // The first is just above 1 in f16, and is no 0 when stored as a byte.
    constexpr uint64_t kOne16 = 0x3c01, kOne32 = 0x3f800000, kOne64 = 0x3ff0000000000000;
    bits = size_of(type_) == 2 ? kOne16 : size_of(type_) == 4 ? kOne32 : kOne64;
    return "a stored 0 becomes another number";
  }

  void change_constants() {
    if (type_ == Type::pred ||
        !is_one_of(name(), {"add", "sub", "mul", "mad", "fma",  "div",  "rem", "min",  "max", "shl", "shr",
                            "and", "or",  "xor", "mov", "selp", "setp", "st",  "atom", "red", "shfl"})) {
      return;
    }
    // A shuffle's later operands are its width and its mask.
    for (size_t at = 1; at < (name() == "shfl" ? std::min<size_t>(3, operands_.size()) : operands_.size()); ++at) {
      Statement changed = statement_;
      Operand& operand = changed.operands[at];
      std::string words;
      if (operand.kind == Operand::Kind::integer)
        words = is_stored_zero_ ? change_stored_zero(operand.value) : change_integer(operand.value);
      if (operand.kind == Operand::Kind::f32) words = change_real<float, uint32_t>(operand.value);
      if (operand.kind == Operand::Kind::f64) words = change_real<double, uint64_t>(operand.value);
      if (!words.empty()) add("constant", words, changed);
    }
  }

  void change_index() {
    static constexpr std::pair<std::string_view, std::string_view> kIndices[] = {
        {"%tid.", "threadIdx."}, {"%ntid.", "blockDim."}, {"%ctaid.", "blockIdx."}, {"%nctaid.", "gridDim."}};
    for (const auto& [special, words] : kIndices) {
      if (name() != "mov" || size_of(type_) != 4 || !operands_[1].name.starts_with(special)) continue;
      add("index", fmt::format("{}{} is 1 too large", words, operands_[1].name.substr(special.size())),
          with("add.u32", {operands_[0], operands_[1], integer(1)}));
    }
    if (!is_one_of(name(), {"ld", "st", "atom", "red"})) return;
    Statement shifted = statement_;
    const auto address = std::ranges::find(shifted.operands, Operand::Kind::address, &Operand::kind);
    if (address == shifted.operands.end()) return;
    const uint32_t elements = has("v8") ? 8 : has("v4") ? 4 : has("v2") ? 2 : 1;
    address->value += uint64_t{size_of(type_)} * elements;
    add("index",
        fmt::format("{} {} memory goes to the next {}",
                    name() == "ld"   ? "a load from"
                    : name() == "st" ? "a store to"
                                     : "an atomic on",
                    memory(), elements == 1 ? "element" : "vector"),
        shifted);
  }

  // A load, the operation and a store.
  void make_plain() {
    const auto operation = std::ranges::find_if(parts_, [](const std::string& part) {
      return is_one_of(part, {"add", "min", "max", "and", "or", "xor"});
    });
    const bool gives_old = name() == "atom";
    if ((!gives_old && name() != "red") || operation == parts_.end() || operands_.size() != (gives_old ? 3U : 2U) ||
        operands_.back().kind == Operand::Kind::list) {
      return;
    }
    const Operand scratch{.name = kScratch}, &address = operands_[operands_.size() - 2];
    const Operand& old = gives_old && operands_[0].name != "_" ? operands_[0] : scratch;
    const std::string place = (memory() == "shared" ? "shared." : has("global") ? "global." : "") + untyped();
    changes.push_back(
        {"atomic",
         fmt::format("an atomic {} becomes a plain load and store", *operation),
         {with("ld." + place, {scratch, address}), plainly(*operation, {{.name = kUpdated}, scratch, operands_.back()}),
          with("st." + place, {address, {.name = kUpdated}}), with("mov." + untyped(), {old, scratch})}});
  }

  const Statement& statement_;
  const bool holds_distance_, is_stored_zero_;
  const std::vector<Operand>& operands_;
  ptx::Spellings& spellings_;
  const std::vector<std::string> parts_;
  Type type_ = Type::b32;
};

// As it was written, with its guard.
std::string text_of(const Statement& statement) {
  const char* end = statement.place;
  while (*end != ';') ++end;
  const std::string guard = fmt::format("@{}{} ", statement.guard.negated ? "!" : "", statement.guard.name);
  return (statement.guard.name.empty() ? "" : guard) + join(words_in({statement.place, end}), " ");
}

}  // namespace

std::vector<FunctionMap::Mutant> mutants_of(const ptx::Body& body, size_t statement) {
  ptx::Spellings spellings;
  Mutator mutator(body, statement, spellings);
  std::vector<FunctionMap::Mutant> mutants;
  for (Change& change : mutator.changes) {
    mutants.push_back({.number = static_cast<uint32_t>(statement * kMostChanges + mutants.size()),
                       .kind = std::move(change.kind),
                       .change = std::move(change.words),
                       .instruction = text_of(body.statements[statement])});
  }
  return mutants;
}

void apply_mutant(ptx::Body& body, uint32_t number) {
  const size_t at = number / kMostChanges;
  if (at >= body.statements.size()) throw defect("a mutant lies past the end of its function");
  const char* const place = body.statements[at].place;
  const Mutator mutator(body, at, body.spellings);
  const std::vector<Statement>& statements = mutator.changes.at(number % kMostChanges).statements;
  body.statements[at] = statements.front();
  if (statements.size() == 1) return;
  body.statements.insert(body.statements.begin() + static_cast<ptrdiff_t>(at) + 1, statements.begin() + 1,
                         statements.end());
  for (ptx::Scope& scope : body.scopes) {
    for (auto& [label, target] : scope.labels) target += target > at ? statements.size() - 1 : 0;
  }
  for (const std::string_view name : {kScratch, kUpdated}) {
    body.scopes[0].variables.push_back(
        {.name = name, .type = mutator.type(), .place = place, .size = size_of(mutator.type())});
  }
}

}  // namespace lockstep::vgpu
