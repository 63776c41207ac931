#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace tenon::python {
namespace {

constexpr auto kTypeNumbers = std::to_array<std::pair<DataType, int>>({
    {DataType::Float32, NPY_FLOAT32},
    {DataType::UInt8, NPY_UINT8},
    {DataType::Int8, NPY_INT8},
    {DataType::Int64, NPY_INT64},
    {DataType::Int32, NPY_INT32},
    {DataType::Float16, NPY_FLOAT16},
    {DataType::Float64, NPY_FLOAT64},
    {DataType::Int16, NPY_INT16},
    {DataType::UInt16, NPY_UINT16},
    {DataType::UInt32, NPY_UINT32},
    {DataType::UInt64, NPY_UINT64},
    {DataType::Bool, NPY_BOOL},
    // The same types under C's other names.
    {DataType::Int64, NPY_LONGLONG},
    {DataType::UInt64, NPY_ULONGLONG},
});

PyArrayObject* AsArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

/// A new reference, which NumPy's constructors take over.
PyArray_Descr* NewDescriptor(DataType type) {
  return reinterpret_cast<PyArray_Descr*>(ToDtype(type).release().ptr());
}

std::optional<DataType> FindType(PyArray_Descr* descriptor) {
  for (const auto& [type, number] : kTypeNumbers) {
    if (number == descriptor->type_num) {
      return type;
    }
  }
  // The others are those of ml_dtypes, whose numbers depend on the order of imports.
  return FindDataType(FromText(nb::handle(reinterpret_cast<PyObject*>(descriptor)).attr("name")));
}

Shape ShapeOf(PyArrayObject* array) {
  Shape shape;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    shape.Append(PyArray_DIM(array, axis));
  }
  return shape;
}

std::string Label(const Port& port, bool is_output) {
  return (is_output ? "output '" : "input '") + port.name + "'";
}

/// Runs `convert`, giving what it raises the port's name and type.
template <class Convert>
nb::object ConvertFor(const Port& port, bool is_output, const Convert& convert) {
  try {
    return convert();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) {
      throw;
    }
    FailArgument(Label(port, is_output) + " must be " + ToString(port.info) +
                 ", and cannot be read: " + nb::str(error.value()).c_str());
  }
}

/// `values` as an array of their own type, over the same memory if they have any.
nb::object ToArray(nb::handle values, const Port& port, bool is_output) {
  if (PyArray_Check(values.ptr())) {
    return nb::borrow(values);
  }
  return ConvertFor(port, is_output, [&] {
    return nb::hasattr(values, "__dlpack__")
               ? nb::module_::import_("numpy").attr("from_dlpack")(values)
               : Steal(PyArray_FromAny(values.ptr(), nullptr, 0, 0, 0, nullptr));
  });
}

void RequireType(nb::handle array, const Port& port, bool is_output) {
  if (FindType(PyArray_DESCR(AsArray(array))) != port.info.type) {
    FailArgument(Label(port, is_output) + " must be " + ToString(port.info) + ", and is " +
                 FromText(array.attr("dtype").attr("name")) + ": convert it with astype('" +
                 ToString(port.info.type) + "')");
  }
}

/// Python numbers have no type of their own, so they take the port's if it can hold their values.
nb::object FromNumbers(nb::handle values, const Port& port) {
  nb::object natural = ToArray(values, port, false);
  const char kind = PyArray_DESCR(AsArray(natural))->kind;
  if (kind != 'b' && kind != 'i' && kind != 'u' && kind != 'f') {
    return natural;
  }
  nb::object converted = natural.attr("astype")(ToDtype(port.info.type));
  const nb::object array_equal = nb::module_::import_("numpy").attr("array_equal");
  if (!IsFloat(port.info.type) && !nb::cast<bool>(array_equal(natural, converted))) {
    FailArgument(Label(port, false) + " must be " + ToString(port.info) + ", which cannot hold " +
                 Repr(values));
  }
  return converted;
}

bool IsPythonNumbers(nb::handle values) {
  PyObject* object = values.ptr();
  return PyList_Check(object) || PyTuple_Check(object) || PyFloat_CheckExact(object) ||
         PyLong_Check(object);
}

Borrowed MakeDense(nb::object array, DataType type) {
  if (!PyArray_ISCARRAY_RO(AsArray(array))) {
    array = Steal(PyArray_FromArray(AsArray(array), NewDescriptor(type), NPY_ARRAY_CARRAY_RO));
  }
  TensorView view(PyArray_DATA(AsArray(array)), {type, ShapeOf(AsArray(array))});
  return {std::move(array), std::move(view)};
}

/// Finds the axis, if any, whose rows have gaps, and returns the bytes that the array spans.
/// Returns nothing if one row stride cannot describe the array.
std::optional<size_t> DescribeRows(PyArrayObject* array, BindOptions& options) {
  if (PyArray_SIZE(array) == 0) {
    return 0;
  }
  npy_intp dense = PyArray_ITEMSIZE(array);
  npy_intp span = dense;
  for (int axis = PyArray_NDIM(array) - 1; axis >= 0; --axis) {
    const npy_intp size = PyArray_DIM(array, axis);
    const npy_intp stride = size > 1 ? PyArray_STRIDE(array, axis) : dense;
    if (stride != dense) {
      if (stride < dense || options.row_stride != 0) {
        return std::nullopt;
      }
      options.row_stride = stride;
      options.row_axis = axis;
    }
    span += (size - 1) * stride;
    dense = size * stride;
  }
  return span;
}

/// Over `data`, or with none over memory of its own.
nb::object Uninitialized(const TensorInfo& info, void* data = nullptr) {
  std::array<npy_intp, Shape::kMaxRank> dimensions{};
  std::ranges::copy(info.shape, dimensions.begin());
  return Steal(PyArray_NewFromDescr(&PyArray_Type, NewDescriptor(info.type), info.shape.Rank(),
                                    dimensions.data(), nullptr, data,
                                    data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

}  // namespace

void ImportNumPy() {
  if (_import_array() < 0) {
    throw nb::python_error();
  }
}

DataType ToDataType(nb::handle dtype) {
  // NumPy knows the names of ml_dtypes only once that has been imported.
  if (const auto named =
          PyUnicode_Check(dtype.ptr()) ? FindDataType(FromText(dtype)) : std::nullopt) {
    return *named;
  }
  const nb::object descriptor = nb::module_::import_("numpy").attr("dtype")(dtype);
  if (const auto type = FindType(reinterpret_cast<PyArray_Descr*>(descriptor.ptr()))) {
    return *type;
  }
  throw Error(ErrorCode::Unsupported, "Tenon has no tensors of " + Repr(descriptor));
}

nb::object ToDtype(DataType type) {
  for (const auto& [known, number] : kTypeNumbers) {
    if (known == type) {
      return Steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(number)));
    }
  }
  try {
    return nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr(ToString(type).c_str()));
  } catch (const nb::python_error&) {
    throw Error(ErrorCode::Unsupported, "NumPy has no " + ToString(type) + ": install ml_dtypes");
  }
}

Borrowed BorrowInput(nb::handle values, const Port& port) {
  nb::object array =
      IsPythonNumbers(values) ? FromNumbers(values, port) : ToArray(values, port, false);
  RequireType(array, port, false);
  return MakeDense(std::move(array), port.info.type);
}

Borrowed BorrowArray(nb::handle array) {
  if (!PyArray_Check(array.ptr())) {
    FailArgument(Repr(array) + " is not an array");
  }
  return MakeDense(nb::borrow(array), ToDataType(array.attr("dtype")));
}

BorrowedMemory BorrowInPlace(nb::handle values, const Port& port, bool is_output) {
  if (IsPythonNumbers(values)) {
    FailArgument(Label(port, is_output) + " can be bound only to an array or a DmaBuf");
  }
  BorrowedMemory borrowed{ToArray(values, port, is_output), {}, {}};
  RequireType(borrowed.array, port, is_output);
  PyArrayObject* array = AsArray(borrowed.array);
  borrowed.options.shape = ShapeOf(array);
  const std::optional<size_t> bytes = DescribeRows(array, borrowed.options);
  if (!bytes || PyArray_ISBYTESWAPPED(array)) {
    FailArgument(Label(port, is_output) +
                 " can be bound only to an array in C order and native byte order, with gaps "
                 "between the rows of one axis at most");
  }
  void* data = PyArray_DATA(array);
  borrowed.memory = PyArray_ISWRITEABLE(array)
                        ? Memory::FromPointer(data, *bytes)
                        : Memory::FromPointer(static_cast<const void*>(data), *bytes);
  return borrowed;
}

BorrowedMemory NewArray(const TensorInfo& info) {
  nb::object array = Uninitialized(info);
  Memory memory = Memory::FromPointer(PyArray_DATA(AsArray(array)), info.ByteSize());
  return {std::move(array), std::move(memory), {}};
}

nb::object ViewAs(nb::handle block, const TensorInfo& info) {
  nb::object view = Uninitialized(info, PyArray_DATA(AsArray(block)));
  if (PyArray_SetBaseObject(AsArray(view), block.inc_ref().ptr()) < 0) {
    throw nb::python_error();
  }
  return view;
}

nb::object CopyToArray(const TensorView& tensor) {
  nb::object copy = Uninitialized(tensor.Info());
  std::memcpy(PyArray_DATA(AsArray(copy)), tensor.Data(), tensor.Info().ByteSize());
  return copy;
}

nb::object CopyArray(nb::handle array) {
  if (!PyArray_Check(array.ptr())) {
    FailArgument(Repr(array) + " is not an array");
  }
  nb::object copy = Steal(PyArray_NewLikeArray(AsArray(array), NPY_CORDER, nullptr, 0));
  return CopyIfAlike(copy, array) ? copy : array.attr("copy")();
}

bool CopyIfAlike(nb::handle target, nb::handle source) {
  if (!PyArray_Check(target.ptr()) || !PyArray_Check(source.ptr())) {
    return false;
  }
  PyArrayObject* to = AsArray(target);
  PyArrayObject* from = AsArray(source);
  // These flags also mean aligned, and in native byte order.
  const bool is_alike = PyArray_ISCARRAY(to) && PyArray_ISCARRAY_RO(from) && PyArray_ISNUMBER(to) &&
                        PyArray_TYPE(to) == PyArray_TYPE(from) && PyArray_SAMESHAPE(to, from);
  if (is_alike) {
    std::memmove(PyArray_DATA(to), PyArray_DATA(from), PyArray_NBYTES(to));
  }
  return is_alike;
}

}  // namespace tenon::python
