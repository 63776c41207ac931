// NumPy arrays and tensors. This is the only part that uses NumPy's C API, which converts an
// argument in a few tens of nanoseconds.
#pragma once

#include "binding.h"

namespace tenon::python {

void ImportNumPy();

/// From anything that `numpy.dtype` takes.
DataType ToDataType(nb::handle dtype);
nb::object ToDtype(DataType type);

/// An array, and the tensor in it.
struct Borrowed {
  nb::object array;
  TensorView view;
};

/// `values` as a dense tensor of the port's type. It is copied only if it is not contiguous,
/// aligned and in native byte order. Another element type is an error, unless the values are Python
/// numbers that fit.
Borrowed BorrowInput(nb::handle values, const Port& port);
/// The same for an array of any type.
Borrowed BorrowArray(nb::handle array);

/// An array's own memory, which may have gaps between the rows of one axis.
struct BorrowedMemory {
  nb::object array;
  Memory memory;
  BindOptions options;
};

BorrowedMemory BorrowInPlace(nb::handle values, const Port& port, bool is_output);

/// An uninitialized array.
BorrowedMemory NewArray(const TensorInfo& info);
/// A new array over the first bytes of `block`, which it keeps alive.
nb::object ViewAs(nb::handle block, const TensorInfo& info);
nb::object CopyToArray(const TensorView& tensor);
/// A dense copy, in half the time of NumPy's `copy` if the array is small.
nb::object CopyArray(nb::handle array);
/// Copies `source` if both are dense arrays of one type and shape, and returns whether it did.
bool CopyIfAlike(nb::handle target, nb::handle source);

}  // namespace tenon::python
