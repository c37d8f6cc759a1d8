// What the parts of the plug-in share.
#pragma once

#include <functional>
#include <memory>

#include "stream.h"
#include "tensorflow/c/kernels.h"

inline constexpr char kDevice[] = "TOY";
inline constexpr char kFusedOp[] = "ToyAddSoftmax";

// TensorFlow declares these two types, and leaves their contents to the plug-in.
struct SP_Stream_st : Stream {
  int number = 0;
};
struct SP_Event_st {
  Event reached;
};

// A C handle that is released when it goes out of scope.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

inline Owned<TF_Status> new_status() { return {TF_NewStatus(), TF_DeleteStatus}; }

// Queues work, and times it under `name` if a profile is being taken. See profiler.cpp.
void launch(SP_Stream stream, const char* name, std::function<void()> work);

// Blocks until every stream has finished what it has been given. See device.cpp.
void synchronize_device();
