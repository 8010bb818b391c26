#pragma once

#include "formats/stored_tensor.h"

namespace assay::formats {

// `bytes` is a whole .npy file or archive member. Any header version, byte order and axis order.
StoredTensor OpenNpy(const StoredTensor& bytes);

// What precedes the elements. bfloat16 is the opaque '<V2', as ml_dtypes saves it.
std::string NpyHeader(const TensorType& type);

}  // namespace assay::formats
