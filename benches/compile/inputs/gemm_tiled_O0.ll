; ModuleID = '<stdin>'
source_filename = "-"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@gemm_tiled.ta = internal addrspace(3) global [16 x [16 x float]] undef, align 4
@gemm_tiled.tb = internal addrspace(3) global [16 x [16 x float]] undef, align 4

; Function Attrs: convergent noinline norecurse nounwind optnone
define protected amdgpu_kernel void @gemm_tiled(ptr addrspace(1) noundef align 4 %0, ptr addrspace(1) noundef align 4 %1, ptr addrspace(1) noundef align 4 %2, i32 noundef %3, i32 noundef %4) #0 !kernel_arg_addr_space !11 !kernel_arg_access_qual !12 !kernel_arg_type !13 !kernel_arg_base_type !13 !kernel_arg_type_qual !14 {
  %6 = alloca ptr addrspace(1), align 8, addrspace(5)
  %7 = alloca ptr addrspace(1), align 8, addrspace(5)
  %8 = alloca ptr addrspace(1), align 8, addrspace(5)
  %9 = alloca i32, align 4, addrspace(5)
  %10 = alloca i32, align 4, addrspace(5)
  store ptr addrspace(1) %0, ptr addrspace(5) %6, align 8
  store ptr addrspace(1) %1, ptr addrspace(5) %7, align 8
  store ptr addrspace(1) %2, ptr addrspace(5) %8, align 8
  store i32 %3, ptr addrspace(5) %9, align 4
  store i32 %4, ptr addrspace(5) %10, align 4
  %11 = load ptr addrspace(1), ptr addrspace(5) %6, align 8
  %12 = load ptr addrspace(1), ptr addrspace(5) %7, align 8
  %13 = load ptr addrspace(1), ptr addrspace(5) %8, align 8
  %14 = load i32, ptr addrspace(5) %9, align 4
  %15 = load i32, ptr addrspace(5) %10, align 4
  call void @__clang_ocl_kern_imp_gemm_tiled(ptr addrspace(1) noundef align 4 %11, ptr addrspace(1) noundef align 4 %12, ptr addrspace(1) noundef align 4 %13, i32 noundef %14, i32 noundef %15) #6
  ret void
}

; Function Attrs: convergent noinline norecurse nounwind optnone
define internal void @__clang_ocl_kern_imp_gemm_tiled(ptr addrspace(1) noundef align 4 %0, ptr addrspace(1) noundef align 4 %1, ptr addrspace(1) noundef align 4 %2, i32 noundef %3, i32 noundef %4) #1 !kernel_arg_addr_space !11 !kernel_arg_access_qual !12 !kernel_arg_type !13 !kernel_arg_base_type !13 !kernel_arg_type_qual !14 {
  %6 = alloca i32, align 4, addrspace(5)
  %7 = alloca i32, align 4, addrspace(5)
  %8 = alloca i32, align 4, addrspace(5)
  %9 = alloca i32, align 4, addrspace(5)
  %10 = alloca i32, align 4, addrspace(5)
  %11 = alloca i32, align 4, addrspace(5)
  %12 = alloca i32, align 4, addrspace(5)
  %13 = alloca i32, align 4, addrspace(5)
  %14 = alloca i32, align 4, addrspace(5)
  %15 = alloca i32, align 4, addrspace(5)
  %16 = alloca i32, align 4, addrspace(5)
  %17 = alloca i32, align 4, addrspace(5)
  %18 = alloca ptr addrspace(1), align 8, addrspace(5)
  %19 = alloca ptr addrspace(1), align 8, addrspace(5)
  %20 = alloca ptr addrspace(1), align 8, addrspace(5)
  %21 = alloca i32, align 4, addrspace(5)
  %22 = alloca i32, align 4, addrspace(5)
  %23 = alloca i32, align 4, addrspace(5)
  %24 = alloca i32, align 4, addrspace(5)
  %25 = alloca i32, align 4, addrspace(5)
  %26 = alloca i32, align 4, addrspace(5)
  %27 = alloca float, align 4, addrspace(5)
  %28 = alloca i32, align 4, addrspace(5)
  %29 = alloca i32, align 4, addrspace(5)
  store ptr addrspace(1) %0, ptr addrspace(5) %18, align 8
  store ptr addrspace(1) %1, ptr addrspace(5) %19, align 8
  store ptr addrspace(1) %2, ptr addrspace(5) %20, align 8
  store i32 %3, ptr addrspace(5) %21, align 4
  store i32 %4, ptr addrspace(5) %22, align 4
  store i32 0, ptr addrspace(5) %16, align 4
  %30 = load i32, ptr addrspace(5) %16, align 4
  %31 = icmp eq i32 %30, 0
  br i1 %31, label %32, label %34

32:                                               ; preds = %5
  %33 = call i32 @llvm.amdgcn.workitem.id.x()
  br label %49

34:                                               ; preds = %5
  %35 = load i32, ptr addrspace(5) %16, align 4
  %36 = icmp eq i32 %35, 1
  br i1 %36, label %37, label %39

37:                                               ; preds = %34
  %38 = call i32 @llvm.amdgcn.workitem.id.y()
  br label %47

39:                                               ; preds = %34
  %40 = load i32, ptr addrspace(5) %16, align 4
  %41 = icmp eq i32 %40, 2
  br i1 %41, label %42, label %44

42:                                               ; preds = %39
  %43 = call i32 @llvm.amdgcn.workitem.id.z()
  br label %45

44:                                               ; preds = %39
  br label %45

45:                                               ; preds = %44, %42
  %46 = phi i32 [ %43, %42 ], [ 0, %44 ]
  br label %47

47:                                               ; preds = %45, %37
  %48 = phi i32 [ %38, %37 ], [ %46, %45 ]
  br label %49

49:                                               ; preds = %47, %32
  %50 = phi i32 [ %33, %32 ], [ %48, %47 ]
  %51 = zext i32 %50 to i64
  %52 = trunc i64 %51 to i32
  store i32 %52, ptr addrspace(5) %23, align 4
  store i32 1, ptr addrspace(5) %17, align 4
  %53 = load i32, ptr addrspace(5) %17, align 4
  %54 = icmp eq i32 %53, 0
  br i1 %54, label %55, label %57

55:                                               ; preds = %49
  %56 = call i32 @llvm.amdgcn.workitem.id.x()
  br label %72

57:                                               ; preds = %49
  %58 = load i32, ptr addrspace(5) %17, align 4
  %59 = icmp eq i32 %58, 1
  br i1 %59, label %60, label %62

60:                                               ; preds = %57
  %61 = call i32 @llvm.amdgcn.workitem.id.y()
  br label %70

62:                                               ; preds = %57
  %63 = load i32, ptr addrspace(5) %17, align 4
  %64 = icmp eq i32 %63, 2
  br i1 %64, label %65, label %67

65:                                               ; preds = %62
  %66 = call i32 @llvm.amdgcn.workitem.id.z()
  br label %68

67:                                               ; preds = %62
  br label %68

68:                                               ; preds = %67, %65
  %69 = phi i32 [ %66, %65 ], [ 0, %67 ]
  br label %70

70:                                               ; preds = %68, %60
  %71 = phi i32 [ %61, %60 ], [ %69, %68 ]
  br label %72

72:                                               ; preds = %70, %55
  %73 = phi i32 [ %56, %55 ], [ %71, %70 ]
  %74 = zext i32 %73 to i64
  %75 = trunc i64 %74 to i32
  store i32 %75, ptr addrspace(5) %24, align 4
  store i32 0, ptr addrspace(5) %13, align 4
  %76 = load i32, ptr addrspace(5) %13, align 4
  store i32 %76, ptr addrspace(5) %11, align 4
  %77 = load i32, ptr addrspace(5) %11, align 4
  %78 = icmp eq i32 %77, 0
  br i1 %78, label %79, label %81

79:                                               ; preds = %72
  %80 = call i32 @llvm.amdgcn.workgroup.id.x()
  br label %96

81:                                               ; preds = %72
  %82 = load i32, ptr addrspace(5) %11, align 4
  %83 = icmp eq i32 %82, 1
  br i1 %83, label %84, label %86

84:                                               ; preds = %81
  %85 = call i32 @llvm.amdgcn.workgroup.id.y()
  br label %94

86:                                               ; preds = %81
  %87 = load i32, ptr addrspace(5) %11, align 4
  %88 = icmp eq i32 %87, 2
  br i1 %88, label %89, label %91

89:                                               ; preds = %86
  %90 = call i32 @llvm.amdgcn.workgroup.id.z()
  br label %92

91:                                               ; preds = %86
  br label %92

92:                                               ; preds = %91, %89
  %93 = phi i32 [ %90, %89 ], [ 0, %91 ]
  br label %94

94:                                               ; preds = %92, %84
  %95 = phi i32 [ %85, %84 ], [ %93, %92 ]
  br label %96

96:                                               ; preds = %94, %79
  %97 = phi i32 [ %80, %79 ], [ %95, %94 ]
  %98 = zext i32 %97 to i64
  %99 = trunc i64 %98 to i32
  %100 = load i32, ptr addrspace(5) %13, align 4
  store i32 %100, ptr addrspace(5) %9, align 4
  %101 = load i32, ptr addrspace(5) %9, align 4
  %102 = icmp ult i32 %101, 3
  br i1 %102, label %103, label %111

103:                                              ; preds = %96
  %104 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %105 = getelementptr inbounds i8, ptr addrspace(4) %104, i64 12
  %106 = load i32, ptr addrspace(5) %9, align 4
  %107 = zext i32 %106 to i64
  %108 = getelementptr inbounds nuw i16, ptr addrspace(4) %105, i64 %107
  %109 = load i16, ptr addrspace(4) %108, align 2
  %110 = zext i16 %109 to i32
  br label %112

111:                                              ; preds = %96
  br label %112

112:                                              ; preds = %111, %103
  %113 = phi i32 [ %110, %103 ], [ 1, %111 ]
  %114 = sext i32 %113 to i64
  %115 = trunc i64 %114 to i32
  %116 = mul i32 %99, %115
  %117 = load i32, ptr addrspace(5) %13, align 4
  store i32 %117, ptr addrspace(5) %12, align 4
  %118 = load i32, ptr addrspace(5) %12, align 4
  %119 = icmp eq i32 %118, 0
  br i1 %119, label %120, label %122

120:                                              ; preds = %112
  %121 = call i32 @llvm.amdgcn.workitem.id.x()
  br label %137

122:                                              ; preds = %112
  %123 = load i32, ptr addrspace(5) %12, align 4
  %124 = icmp eq i32 %123, 1
  br i1 %124, label %125, label %127

125:                                              ; preds = %122
  %126 = call i32 @llvm.amdgcn.workitem.id.y()
  br label %135

127:                                              ; preds = %122
  %128 = load i32, ptr addrspace(5) %12, align 4
  %129 = icmp eq i32 %128, 2
  br i1 %129, label %130, label %132

130:                                              ; preds = %127
  %131 = call i32 @llvm.amdgcn.workitem.id.z()
  br label %133

132:                                              ; preds = %127
  br label %133

133:                                              ; preds = %132, %130
  %134 = phi i32 [ %131, %130 ], [ 0, %132 ]
  br label %135

135:                                              ; preds = %133, %125
  %136 = phi i32 [ %126, %125 ], [ %134, %133 ]
  br label %137

137:                                              ; preds = %135, %120
  %138 = phi i32 [ %121, %120 ], [ %136, %135 ]
  %139 = zext i32 %138 to i64
  %140 = add i32 %116, %138
  %141 = zext i32 %140 to i64
  %142 = load i32, ptr addrspace(5) %13, align 4
  store i32 %142, ptr addrspace(5) %7, align 4
  %143 = load i32, ptr addrspace(5) %7, align 4
  %144 = icmp ult i32 %143, 3
  br i1 %144, label %145, label %152

145:                                              ; preds = %137
  %146 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %147 = getelementptr inbounds i8, ptr addrspace(4) %146, i64 40
  %148 = load i32, ptr addrspace(5) %7, align 4
  %149 = zext i32 %148 to i64
  %150 = getelementptr inbounds nuw i64, ptr addrspace(4) %147, i64 %149
  %151 = load i64, ptr addrspace(4) %150, align 8
  br label %153

152:                                              ; preds = %137
  br label %153

153:                                              ; preds = %152, %145
  %154 = phi i64 [ %151, %145 ], [ 0, %152 ]
  %155 = add i64 %141, %154
  %156 = trunc i64 %155 to i32
  store i32 %156, ptr addrspace(5) %25, align 4
  store i32 1, ptr addrspace(5) %15, align 4
  %157 = load i32, ptr addrspace(5) %15, align 4
  store i32 %157, ptr addrspace(5) %10, align 4
  %158 = load i32, ptr addrspace(5) %10, align 4
  %159 = icmp eq i32 %158, 0
  br i1 %159, label %160, label %162

160:                                              ; preds = %153
  %161 = call i32 @llvm.amdgcn.workgroup.id.x()
  br label %177

162:                                              ; preds = %153
  %163 = load i32, ptr addrspace(5) %10, align 4
  %164 = icmp eq i32 %163, 1
  br i1 %164, label %165, label %167

165:                                              ; preds = %162
  %166 = call i32 @llvm.amdgcn.workgroup.id.y()
  br label %175

167:                                              ; preds = %162
  %168 = load i32, ptr addrspace(5) %10, align 4
  %169 = icmp eq i32 %168, 2
  br i1 %169, label %170, label %172

170:                                              ; preds = %167
  %171 = call i32 @llvm.amdgcn.workgroup.id.z()
  br label %173

172:                                              ; preds = %167
  br label %173

173:                                              ; preds = %172, %170
  %174 = phi i32 [ %171, %170 ], [ 0, %172 ]
  br label %175

175:                                              ; preds = %173, %165
  %176 = phi i32 [ %166, %165 ], [ %174, %173 ]
  br label %177

177:                                              ; preds = %175, %160
  %178 = phi i32 [ %161, %160 ], [ %176, %175 ]
  %179 = zext i32 %178 to i64
  %180 = trunc i64 %179 to i32
  %181 = load i32, ptr addrspace(5) %15, align 4
  store i32 %181, ptr addrspace(5) %8, align 4
  %182 = load i32, ptr addrspace(5) %8, align 4
  %183 = icmp ult i32 %182, 3
  br i1 %183, label %184, label %192

184:                                              ; preds = %177
  %185 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %186 = getelementptr inbounds i8, ptr addrspace(4) %185, i64 12
  %187 = load i32, ptr addrspace(5) %8, align 4
  %188 = zext i32 %187 to i64
  %189 = getelementptr inbounds nuw i16, ptr addrspace(4) %186, i64 %188
  %190 = load i16, ptr addrspace(4) %189, align 2
  %191 = zext i16 %190 to i32
  br label %193

192:                                              ; preds = %177
  br label %193

193:                                              ; preds = %192, %184
  %194 = phi i32 [ %191, %184 ], [ 1, %192 ]
  %195 = sext i32 %194 to i64
  %196 = trunc i64 %195 to i32
  %197 = mul i32 %180, %196
  %198 = load i32, ptr addrspace(5) %15, align 4
  store i32 %198, ptr addrspace(5) %14, align 4
  %199 = load i32, ptr addrspace(5) %14, align 4
  %200 = icmp eq i32 %199, 0
  br i1 %200, label %201, label %203

201:                                              ; preds = %193
  %202 = call i32 @llvm.amdgcn.workitem.id.x()
  br label %218

203:                                              ; preds = %193
  %204 = load i32, ptr addrspace(5) %14, align 4
  %205 = icmp eq i32 %204, 1
  br i1 %205, label %206, label %208

206:                                              ; preds = %203
  %207 = call i32 @llvm.amdgcn.workitem.id.y()
  br label %216

208:                                              ; preds = %203
  %209 = load i32, ptr addrspace(5) %14, align 4
  %210 = icmp eq i32 %209, 2
  br i1 %210, label %211, label %213

211:                                              ; preds = %208
  %212 = call i32 @llvm.amdgcn.workitem.id.z()
  br label %214

213:                                              ; preds = %208
  br label %214

214:                                              ; preds = %213, %211
  %215 = phi i32 [ %212, %211 ], [ 0, %213 ]
  br label %216

216:                                              ; preds = %214, %206
  %217 = phi i32 [ %207, %206 ], [ %215, %214 ]
  br label %218

218:                                              ; preds = %216, %201
  %219 = phi i32 [ %202, %201 ], [ %217, %216 ]
  %220 = zext i32 %219 to i64
  %221 = add i32 %197, %219
  %222 = zext i32 %221 to i64
  %223 = load i32, ptr addrspace(5) %15, align 4
  store i32 %223, ptr addrspace(5) %6, align 4
  %224 = load i32, ptr addrspace(5) %6, align 4
  %225 = icmp ult i32 %224, 3
  br i1 %225, label %226, label %233

226:                                              ; preds = %218
  %227 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %228 = getelementptr inbounds i8, ptr addrspace(4) %227, i64 40
  %229 = load i32, ptr addrspace(5) %6, align 4
  %230 = zext i32 %229 to i64
  %231 = getelementptr inbounds nuw i64, ptr addrspace(4) %228, i64 %230
  %232 = load i64, ptr addrspace(4) %231, align 8
  br label %234

233:                                              ; preds = %218
  br label %234

234:                                              ; preds = %233, %226
  %235 = phi i64 [ %232, %226 ], [ 0, %233 ]
  %236 = add i64 %222, %235
  %237 = trunc i64 %236 to i32
  store i32 %237, ptr addrspace(5) %26, align 4
  store float 0.000000e+00, ptr addrspace(5) %27, align 4
  store i32 0, ptr addrspace(5) %28, align 4
  br label %238

238:                                              ; preds = %301, %234
  %239 = load i32, ptr addrspace(5) %28, align 4
  %240 = load i32, ptr addrspace(5) %22, align 4
  %241 = icmp slt i32 %239, %240
  br i1 %241, label %242, label %304

242:                                              ; preds = %238
  %243 = load ptr addrspace(1), ptr addrspace(5) %18, align 8
  %244 = load i32, ptr addrspace(5) %26, align 4
  %245 = load i32, ptr addrspace(5) %22, align 4
  %246 = mul nsw i32 %244, %245
  %247 = load i32, ptr addrspace(5) %28, align 4
  %248 = add nsw i32 %246, %247
  %249 = load i32, ptr addrspace(5) %23, align 4
  %250 = add nsw i32 %248, %249
  %251 = sext i32 %250 to i64
  %252 = getelementptr inbounds float, ptr addrspace(1) %243, i64 %251
  %253 = load float, ptr addrspace(1) %252, align 4
  %254 = load i32, ptr addrspace(5) %24, align 4
  %255 = sext i32 %254 to i64
  %256 = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @gemm_tiled.ta, i64 0, i64 %255
  %257 = load i32, ptr addrspace(5) %23, align 4
  %258 = sext i32 %257 to i64
  %259 = getelementptr inbounds [16 x float], ptr addrspace(3) %256, i64 0, i64 %258
  store float %253, ptr addrspace(3) %259, align 4
  %260 = load ptr addrspace(1), ptr addrspace(5) %19, align 8
  %261 = load i32, ptr addrspace(5) %28, align 4
  %262 = load i32, ptr addrspace(5) %24, align 4
  %263 = add nsw i32 %261, %262
  %264 = load i32, ptr addrspace(5) %21, align 4
  %265 = mul nsw i32 %263, %264
  %266 = load i32, ptr addrspace(5) %25, align 4
  %267 = add nsw i32 %265, %266
  %268 = sext i32 %267 to i64
  %269 = getelementptr inbounds float, ptr addrspace(1) %260, i64 %268
  %270 = load float, ptr addrspace(1) %269, align 4
  %271 = load i32, ptr addrspace(5) %24, align 4
  %272 = sext i32 %271 to i64
  %273 = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @gemm_tiled.tb, i64 0, i64 %272
  %274 = load i32, ptr addrspace(5) %23, align 4
  %275 = sext i32 %274 to i64
  %276 = getelementptr inbounds [16 x float], ptr addrspace(3) %273, i64 0, i64 %275
  store float %270, ptr addrspace(3) %276, align 4
  call void @_Z7barrierj(i32 noundef 1) #6
  store i32 0, ptr addrspace(5) %29, align 4
  br label %277

277:                                              ; preds = %297, %242
  %278 = load i32, ptr addrspace(5) %29, align 4
  %279 = icmp slt i32 %278, 16
  br i1 %279, label %280, label %300

280:                                              ; preds = %277
  %281 = load i32, ptr addrspace(5) %24, align 4
  %282 = sext i32 %281 to i64
  %283 = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @gemm_tiled.ta, i64 0, i64 %282
  %284 = load i32, ptr addrspace(5) %29, align 4
  %285 = sext i32 %284 to i64
  %286 = getelementptr inbounds [16 x float], ptr addrspace(3) %283, i64 0, i64 %285
  %287 = load float, ptr addrspace(3) %286, align 4
  %288 = load i32, ptr addrspace(5) %29, align 4
  %289 = sext i32 %288 to i64
  %290 = getelementptr inbounds [16 x [16 x float]], ptr addrspace(3) @gemm_tiled.tb, i64 0, i64 %289
  %291 = load i32, ptr addrspace(5) %23, align 4
  %292 = sext i32 %291 to i64
  %293 = getelementptr inbounds [16 x float], ptr addrspace(3) %290, i64 0, i64 %292
  %294 = load float, ptr addrspace(3) %293, align 4
  %295 = load float, ptr addrspace(5) %27, align 4
  %296 = call float @llvm.fmuladd.f32(float %287, float %294, float %295)
  store float %296, ptr addrspace(5) %27, align 4
  br label %297

297:                                              ; preds = %280
  %298 = load i32, ptr addrspace(5) %29, align 4
  %299 = add nsw i32 %298, 1
  store i32 %299, ptr addrspace(5) %29, align 4
  br label %277, !llvm.loop !15

300:                                              ; preds = %277
  call void @_Z7barrierj(i32 noundef 1) #6
  br label %301

301:                                              ; preds = %300
  %302 = load i32, ptr addrspace(5) %28, align 4
  %303 = add nsw i32 %302, 16
  store i32 %303, ptr addrspace(5) %28, align 4
  br label %238

304:                                              ; preds = %238
  %305 = load float, ptr addrspace(5) %27, align 4
  %306 = load ptr addrspace(1), ptr addrspace(5) %20, align 8
  %307 = load i32, ptr addrspace(5) %26, align 4
  %308 = load i32, ptr addrspace(5) %21, align 4
  %309 = mul nsw i32 %307, %308
  %310 = load i32, ptr addrspace(5) %25, align 4
  %311 = add nsw i32 %309, %310
  %312 = sext i32 %311 to i64
  %313 = getelementptr inbounds float, ptr addrspace(1) %306, i64 %312
  store float %305, ptr addrspace(1) %313, align 4
  ret void
}

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fmuladd.f32(float, float, float) #2

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.y() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.z() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.y() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.z() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef align 4 ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr() #3

; Function Attrs: convergent mustprogress nofree norecurse nounwind willreturn
define internal void @_Z7barrierj(i32 noundef %0) #4 {
  %2 = and i32 %0, 2
  %3 = icmp eq i32 %2, 0
  %4 = and i32 %0, 1
  %5 = icmp eq i32 %4, 0
  %6 = select i1 %5, i32 4, i32 2
  %7 = select i1 %3, i32 %6, i32 1
  %8 = and i32 %0, 3
  %9 = icmp eq i32 %8, 3
  %10 = select i1 %5, i32 2, i32 8
  %11 = select i1 %9, i32 10, i32 %10
  switch i32 %11, label %25 [
    i32 8, label %12
    i32 2, label %17
    i32 10, label %21
  ]

12:                                               ; preds = %1
  switch i32 %7, label %16 [
    i32 1, label %13
    i32 2, label %14
    i32 4, label %15
  ]

13:                                               ; preds = %12
  fence syncscope("agent") seq_cst, !mmra !17
  br label %26

14:                                               ; preds = %12
  fence syncscope("workgroup") seq_cst, !mmra !17
  br label %26

15:                                               ; preds = %12
  fence syncscope("singlethread") seq_cst, !mmra !17
  br label %26

16:                                               ; preds = %21, %17, %12
  unreachable

17:                                               ; preds = %1
  switch i32 %7, label %16 [
    i32 1, label %18
    i32 2, label %19
    i32 4, label %20
  ]

18:                                               ; preds = %17
  fence syncscope("agent") seq_cst, !mmra !18
  br label %26

19:                                               ; preds = %17
  fence syncscope("workgroup") seq_cst, !mmra !18
  br label %26

20:                                               ; preds = %17
  fence syncscope("singlethread") seq_cst, !mmra !18
  br label %26

21:                                               ; preds = %1
  switch i32 %7, label %16 [
    i32 1, label %22
    i32 2, label %23
    i32 4, label %24
  ]

22:                                               ; preds = %21
  fence syncscope("agent") seq_cst, !mmra !19
  br label %26

23:                                               ; preds = %21
  fence syncscope("workgroup") seq_cst, !mmra !19
  br label %26

24:                                               ; preds = %21
  fence syncscope("singlethread") seq_cst, !mmra !19
  br label %26

25:                                               ; preds = %1
  unreachable

26:                                               ; preds = %24, %23, %22, %20, %19, %18, %15, %14, %13
  tail call void @llvm.amdgcn.s.barrier()
  ret void
}

; Function Attrs: convergent nocallback nofree nounwind willreturn
declare void @llvm.amdgcn.s.barrier() #5

attributes #0 = { convergent noinline norecurse nounwind optnone "amdgpu-flat-work-group-size"="1,256" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx803" "target-features"="+16-bit-insts,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dpp,+gfx8-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="true" }
attributes #1 = { convergent noinline norecurse nounwind optnone "amdgpu-flat-work-group-size"="1,256" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx803" "target-features"="+16-bit-insts,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dpp,+gfx8-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { convergent mustprogress nofree norecurse nounwind willreturn "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx803" "target-features"="+16-bit-insts,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dpp,+gfx8-insts,+gws,+image-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="false" }
attributes #5 = { convergent nocallback nofree nounwind willreturn }
attributes #6 = { convergent nounwind }

!llvm.module.flags = !{!0, !1, !2, !3}
!opencl.ocl.version = !{!4, !5}
!llvm.ident = !{!6}
!llvm.errno.tbaa = !{!7}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{i32 7, !"frame-pointer", i32 2}
!4 = !{i32 1, i32 2}
!5 = !{i32 3, i32 0}
!6 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!7 = !{!8, !8, i64 0}
!8 = !{!"int", !9, i64 0}
!9 = !{!"omnipotent char", !10, i64 0}
!10 = !{!"Simple C/C++ TBAA"}
!11 = !{i32 1, i32 1, i32 1, i32 0, i32 0}
!12 = !{!"none", !"none", !"none", !"none", !"none"}
!13 = !{!"float*", !"float*", !"float*", !"int", !"int"}
!14 = !{!"const", !"const", !"", !"", !""}
!15 = distinct !{!15, !16}
!16 = !{!"llvm.loop.unroll.enable"}
!17 = !{!"amdgpu-synchronize-as", !"local"}
!18 = !{!"amdgpu-synchronize-as", !"global"}
!19 = !{!18, !17}
