// SmolLM2's tokenizer: byte-pair encoding (BPE) of UTF-8 text. prepare.py writes its tables.
#pragma once
#include <torch/torch.h>

#include <bit>
#include <fstream>
#include <map>
#include <queue>
#include <string>
#include <string_view>

#include "types.h"

class Tokenizer {
 public:
  explicit Tokenizer(const std::string& folder) : id_of_byte_(256, kNone) {
    const std::string path = folder + "/tokenizer.txt";
    std::ifstream file(path);
    TORCH_CHECK(file, "cannot open ", path);
    std::string word, hex;
    for (int64_t left, right, joined; file >> word && word != "end";) {
      if (word == "token" && file >> hex) add_token(hex);
      if (word == "merge" && file >> left >> right >> joined) {
        merges_.insert({{left, right}, {std::ssize(merges_), joined}});
      }
      if (word == "kind" && file >> left) file >> kinds_[left];
    }
    TORCH_CHECK(word == "end" && kinds_.contains(0), path, " is damaged: run prepare.py again");
  }

  // "<|im_end|>" in the text is ordinary text, and not that token, so a user cannot end a turn.
  Tokens encode(std::string_view text) const {
    const std::string kinds = kind_of_each_byte(text);
    Tokens tokens;
    for (size_t start = 0, end; start < text.size(); start = end) {
      end = end_of_word(text, kinds, start);
      for (int64_t id : encode_word(text.substr(start, end - start))) tokens.push_back(id);
    }
    return tokens;
  }

  // A token's bytes. They may be only a part of a character.
  const std::string& decode(int64_t id) const { return bytes_.at(id); }

  size_t longest_token() const { return longest_token_; }   // in bytes

 private:
  static constexpr int64_t kNone = -1;
  struct Merge { int64_t rank, joined; };

  void add_token(const std::string& hex) {
    std::string& bytes = bytes_.emplace_back();
    for (size_t i = 0; i < hex.size(); i += 2) bytes += char(std::stoi(hex.substr(i, 2), {}, 16));
    if (bytes.size() == 1) id_of_byte_[uint8_t(bytes[0])] = bytes_.size() - 1;
    longest_token_ = std::max(longest_token_, bytes.size());
  }

  // In UTF-8, the high bits of a character's first byte give its length. Later bytes start 10.
  static bool continues(uint8_t byte) { return byte >> 6 == 0b10; }

  std::string kind_of_each_byte(std::string_view text) const {
    std::string kinds;
    while (kinds.size() < text.size()) {
      const size_t at = kinds.size(), ones = std::countl_one(uint8_t(text[at]));
      const size_t length = std::max<size_t>(ones, 1);
      int64_t code = text[at] & (0x7F >> ones);
      bool valid = ones != 1 && ones <= 4 && at + length <= text.size();
      for (size_t i = 1; valid && i < length; ++i) {
        valid = continues(text[at + i]);
        code = code << 6 | (text[at + i] & 0x3F);
      }
      constexpr int64_t least[] = {0, 0, 0x80, 0x800, 0x10000};   // a longer form is not allowed
      valid = valid && least[length] <= code && code <= 0x10FFFF && code >> 11 != 0xD800 >> 11;
      TORCH_CHECK_VALUE(valid, "the text is not UTF-8, at byte ", at);
      kinds.append(length, std::prev(kinds_.upper_bound(code))->second);
    }
    return kinds;
  }

  // No token crosses the end of a word: a digit, an ending such as 'll, or a run of one kind.
  static size_t end_of_word(std::string_view text, const std::string& kinds, size_t start) {
    auto end_of_run = [&](size_t at) {
      return std::min(kinds.find_first_not_of(kinds[at], at), text.size());
    };
    if (kinds[start] == 'N') return start + std::max(1, std::countl_one(uint8_t(text[start])));
    for (std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.substr(start).starts_with(ending)) return start + ending.size();
    }
    const size_t end = end_of_run(start);
    if (kinds[start] != 'S' || end == text.size() || kinds[end] == 'N') return end;
    size_t last = end - 1;   // the last white space stands alone, or joins the next word
    while (continues(text[last])) --last;
    if (last > start) return last;
    return text[start] == ' ' ? end_of_run(end) : end;
  }

  // Starts from single bytes, and keeps joining the two neighbours whose merge has the lowest rank.
  Tokens encode_word(std::string_view word) const {
    Tokens ids;
    for (uint8_t byte : word) ids.push_back(id_of_byte_[byte]);
    std::erase(ids, kNone);   // the original, too, drops the few bytes that have no token
    const int64_t n = ids.size();
    std::vector<int64_t> next, previous;
    for (int64_t i = 0; i < n; ++i) {
      next.push_back(i + 1);
      previous.push_back(i - 1);
    }
    auto merge_at = [&](int64_t i) -> const Merge* {
      auto found = i >= 0 && next[i] < n ? merges_.find({ids[i], ids[next[i]]}) : merges_.end();
      return found == merges_.end() ? nullptr : &found->second;
    };
    using RankAndPlace = std::pair<int64_t, int64_t>;
    std::priority_queue<RankAndPlace, std::vector<RankAndPlace>, std::greater<>> waiting;
    auto offer = [&](int64_t i) {
      if (const Merge* merge = merge_at(i)) waiting.emplace(merge->rank, i);
    };
    for (int64_t i = 0; i < n; ++i) offer(i);
    while (!waiting.empty()) {
      const auto [rank, i] = waiting.top();
      waiting.pop();
      const Merge* merge = merge_at(i);
      if (!merge || merge->rank != rank) continue;   // one of the two has been merged since
      ids[i] = merge->joined;
      ids[next[i]] = kNone;
      next[i] = next[next[i]];
      if (next[i] < n) previous[next[i]] = i;
      offer(previous[i]);
      offer(i);
    }
    std::erase(ids, kNone);
    return ids;
  }

  std::vector<std::string> bytes_;
  size_t longest_token_ = 0;
  Tokens id_of_byte_;
  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
  std::map<int64_t, char> kinds_;   // from each of these characters on
};
