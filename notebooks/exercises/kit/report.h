// How a test program reports to Python: in lines of the form "@kind words". See reports.py.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>

namespace kit {

template <class... Words>
std::string joined(const Words&... words) {
  std::ostringstream text;
  ((text << words), ...);
  return text.str();
}

template <class... Words>
void say(const char* kind, const Words&... words) {
  std::string line = kit::joined(words...);
  std::replace(line.begin(), line.end(), '\n', ' ');
  std::cout << kit::joined("\n@", kind, " ", line, "\n") << std::flush;
}

// Says what is wrong, and ends the process: the answer could catch an exception.
template <class... Words>
void insist(bool holds, const Words&... words) {
  if (holds) return;
  kit::say("wrong", kit::joined(words...).substr(0, 400));
  std::_Exit(0);
}

template <class Steps>
void stage(const std::string& name, Steps steps) {
  kit::say("stage", name);
  steps();
  kit::say("passed");
}

}  // namespace kit
