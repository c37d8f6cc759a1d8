// A chat, as the one long text that the model continues.
#pragma once
#include "generate.h"
#include "model.h"
#include "tokenizer.h"

class Conversation {
 public:
  Conversation(Model& model, const Tokenizer& tokenizer) : model_(model), tokenizer_(tokenizer) {
    restart();
  }

  void restart() {
    model_.forget();
    tokens_.clear();
    begin_turn(tokens_,
               "system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face");
  }

  // A message that is rejected leaves the conversation as it was. False if the answer was cut off.
  bool answer(const std::string& message, const Settings& settings) {
    TORCH_CHECK_VALUE(message.size() <= model_.context * tokenizer_.longest_token(),
                      "a message of ", message.size(), " bytes does not fit in a context of ",
                      model_.context, " tokens");
    Tokens tokens = tokens_;
    begin_turn(tokens, "user\n" + message);
    begin_turn(tokens, "assistant\n");
    TORCH_CHECK_VALUE(std::ssize(tokens) < model_.context, "the conversation would have ",
                      tokens.size(), " tokens, which leaves no room in a context of ",
                      model_.context, ". Start a new one, or raise --context");
    generate(model_, tokens, settings);
    tokens_ = std::move(tokens);
    return tokens_.back() == model_.end_token;
  }

 private:
  static constexpr int64_t kStartOfTurn = 1;   // <|im_start|>

  // This is the chat template: the form of the conversations that the model was trained on.
  void begin_turn(Tokens& tokens, const std::string& text) const {
    auto add = [&](const std::string& part) {
      for (int64_t id : tokenizer_.encode(part)) tokens.push_back(id);
    };
    if (!tokens.empty()) {
      if (tokens.back() != model_.end_token) tokens.push_back(model_.end_token);
      add("\n");
    }
    tokens.push_back(kStartOfTurn);
    add(text);
  }

  Model& model_;
  const Tokenizer& tokenizer_;
  Tokens tokens_;
};
