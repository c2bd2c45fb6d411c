// What a warp's lanes do together. `mma` follows the PTX manual's fragments for m16n8k16.
#pragma once

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

namespace emulation {

struct Board {
  float a[16][16], b[16][8];
  bool votes[32];
};

// Two for each warp, used in turn, so that one meeting is enough for each exchange.
inline Board boards[32][2];
inline unsigned exchanges[1024];

inline Board& next_board() { return boards[threadIdx.x / 32][exchanges[threadIdx.x]++ % 2]; }

inline float element(const uint32_t* pairs, int i) {
  return __uint_as_float(pairs[i / 2] >> 16 * (i % 2) << 16);
}

}  // namespace emulation

inline unsigned __ballot_sync(unsigned, bool vote) {
  emulation::Board& board = emulation::next_board();
  board.votes[threadIdx.x % 32] = vote;
  emulation::meet_warp();
  unsigned found = 0;
  for (int lane = 0; lane < 32; ++lane) found |= unsigned{board.votes[lane]} << lane;
  return found;
}

inline uint32_t bfloat16_pair(float first, float second) {
  const auto half = [](float x) {
    const unsigned bits = __float_as_uint(x);
    return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  };
  return half(first) | half(second) << 16;
}

// $EMULATED_WRONG_LAYOUT stands for a GPU whose fragments are not as the kernels think.
inline void mma(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  static const bool is_wrong = getenv("EMULATED_WRONG_LAYOUT");
  const int group = threadIdx.x % 32 >> 2, member = threadIdx.x % 4;
  emulation::Board& board = emulation::next_board();
  for (int i = 0; i < 8; ++i) {
    const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
    board.a[row][member * 2 + (i & 1) + (i < 4 ? 0 : 8)] = emulation::element(a, i);
  }
  for (int i = 0; i < 4; ++i) {
    board.b[member * 2 + (i & 1) + (i < 2 ? 0 : 8)][group] = emulation::element(b, i ^ is_wrong);
  }
  emulation::meet_warp();
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < 16; ++k) {
      c[i] += board.a[i < 2 ? group : group + 8][k] * board.b[k][member * 2 + (i & 1)];
    }
  }
}
