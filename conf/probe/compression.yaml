# A VAE's real files against PSNR, MS-SSIM and meaning kept, beside JPEG, WebP and AVIF.
_target_: whybrain.probes.vae.compression.compression
