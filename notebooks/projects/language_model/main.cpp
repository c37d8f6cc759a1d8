// Talks to the model, and prints each answer as it is made. README.md has the options.
#include <torch/torch.h>

#include <chrono>
#include <iostream>
#include <map>
#include <random>
#include <sstream>

#include "conversation.h"
#include "sample.h"
#ifdef FAST_CHAT
#include "fast_model.h"
using ChosenModel = FastModel;
#else
using ChosenModel = Model;
#endif

constexpr auto kUsage =
    "the arguments are FOLDER [--device cpu] [--temperature 0.4] [--top-k 40] [--most 256] "
    "[--context 2048] [--seed N] [MESSAGE...]";

struct Arguments {
  Arguments(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      if (!word.starts_with("--")) {
        messages.push_back(word);
        continue;
      }
      TORCH_CHECK_VALUE(options.contains(word) && i + 1 < argc, kUsage);
      options[word] = argv[++i];
    }
    TORCH_CHECK_VALUE(!messages.empty(), kUsage);
    folder = messages.front();
    messages.erase(messages.begin());
  }

  template <class Number>
  Number number(const std::string& option, Number least) const {
    std::istringstream text(options.at(option));
    Number value;
    TORCH_CHECK_VALUE(text >> value && text.eof() && value >= least,
                      option, " needs a number from ", least, " up, not ", options.at(option));
    return value;
  }

  std::string folder;
  std::vector<std::string> messages;
  std::map<std::string, std::string> options = {
      {"--device", "cpu"}, {"--temperature", "0.4"}, {"--top-k", "40"},
      {"--most", "256"},   {"--context", "2048"},    {"--seed", ""}};
};

void reply(Conversation& conversation, const std::string& message, const Settings& settings) {
  const bool is_whole = conversation.answer(message, settings);
  std::cout << std::endl;
  if (!is_whole) std::cerr << "(The answer was cut off, by --most or by --context.)\n";
}

void reply_with_speed(Conversation& conversation, const std::string& message, Settings settings) {
  std::vector<std::chrono::steady_clock::time_point> times;
  settings.emit = [&times, show = settings.emit](int64_t id) {
    show(id);
    times.push_back(std::chrono::steady_clock::now());
  };
  reply(conversation, message, settings);
  if (times.size() < 2) return;
  const std::chrono::duration<double> decoding = times.back() - times.front();
  std::cerr << "(" << std::lround((times.size() - 1) / decoding.count()) << " tokens a second)\n";
}

// Like std::getline, but \r ends a line too. So \r\n gives a blank one, which is no message.
bool read_line(std::string& line) {
  line.clear();
  for (char next; std::cin.get(next); line += next)
    if (next == '\n' || next == '\r') return true;
  return !line.empty();
}

// Each line is a message. After an error the conversation goes on, and the result is false.
bool converse(Conversation& conversation, const Settings& settings) {
  bool all_answered = true;
  std::cerr << "Type a message, or /new to start again. Ctrl+D ends.\n";
  for (std::string line; std::cerr << "> " && read_line(line);) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);   // some editors start a file with this
    line.erase(line.find_last_not_of(" \t") + 1);
    try {
      if (line == "/new") conversation.restart();
      else if (!line.empty()) reply_with_speed(conversation, line, settings);
    } catch (const c10::ValueError& error) {
      std::cerr << "chat: " << error.what_without_backtrace() << "\n";
      all_answered = false;
    }
  }
  return all_answered;
}

int main(int argc, char** argv) try {
  if (argc == 2 && std::string(argv[1]) == "--help") {
    std::cout << argv[0] << ": " << kUsage << "\n";
    return 0;
  }
  const Arguments given(argc, argv);
  const auto temperature = given.number<double>("--temperature", 0);
  const auto top_k = given.number<int64_t>("--top-k", 1);
  const bool has_seed = !given.options.at("--seed").empty();
  torch::manual_seed(has_seed ? given.number<int64_t>("--seed", 0) : std::random_device()());

  const Tokenizer tokenizer(given.folder);
  const Settings settings = {
      .most = given.number<int64_t>("--most", 1),
      .pick = [&](const torch::Tensor& scores) { return sample(scores, temperature, top_k); },
      .emit = [&](int64_t id) { std::cout << tokenizer.decode(id) << std::flush; }};
  ChosenModel model(given.folder, torch::Device(given.options.at("--device")),
                    given.number<int64_t>("--context", 1));
  Conversation conversation(model, tokenizer);
  for (const auto& message : given.messages) reply(conversation, message, settings);
  return !given.messages.empty() || converse(conversation, settings) ? 0 : 1;
} catch (const c10::Error& error) {
  std::cerr << "chat: " << error.what_without_backtrace() << "\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "chat: " << error.what() << "\n";
  return 1;
}
